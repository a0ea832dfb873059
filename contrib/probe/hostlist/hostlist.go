package hostlist

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/internal/table"
	"github.com/gohard/go-hard/contrib/probe/internal/machine"
)

// The header must be among the first rows and bytes of the file.
const (
	maxTitleRows  = 50
	maxTitleBytes = 1 << 20
)

// Read reads a host list. The name of the file goes into errors, which are of
// type *codec.InputError. Hosts that are alike share their maps and slices.
func Read(file string, r io.Reader) (codec.Inventory, error) {
	text, err := codec.ReadText(file, r)
	if err != nil {
		return codec.Inventory{}, err
	}
	l := &list{file: file, text: text, shapes: make(map[string]shape), labelSets: make(map[string]codec.Labels)}
	if err := l.findHeader(); err != nil {
		return codec.Inventory{}, err
	}
	total, err := l.count()
	if err != nil {
		return codec.Inventory{}, err
	}
	return l.read(total)
}

// A list is a file being read.
type list struct {
	file, text string
	delimiter  rune
	titleRows  int
	hasUnits   bool // in a row below the header
	*layout

	mark      byte // the file's decimal mark, once marked is set; 0 if nothing shows it
	marked    bool
	outlines  machine.Outlines
	shapes    map[string]shape // by the cells that they were read from
	labelSets map[string]codec.Labels
	key       []byte
}

// findHeader tries each delimiter on the first rows, and takes the row that
// looks most like a header.
func (l *list) findHeader() error {
	best, head := 0, l.text[:min(len(l.text), maxTitleBytes)]
	for _, delimiter := range table.Delimiters {
		rows := table.NewReader(l.file, head, delimiter)
		for i := range maxTitleRows {
			row, err := rows.Next()
			if errors.Is(err, io.EOF) {
				break
			}
			if header := readHeader(row); header.score() > best {
				best, l.layout, l.delimiter, l.titleRows = header.score(), header, delimiter, i
			}
		}
	}
	if best == 0 {
		return &codec.InputError{File: l.file, Line: 1, Column: 1,
			Message: "expected a row of headers such as host,cores,memory, with commas, semicolons or tabs between"}
	}
	if cell, err := l.check(); err != nil {
		return l.start().Errorf(cell, "%v", err)
	}
	l.readUnits()
	return nil
}

// readUnits takes in a second row of the header, which has units and no name or number.
func (l *list) readUnits() {
	rows := l.start()
	cells, err := rows.Next()
	r := row{l, rows, cells}
	isNumber := func(cell string) bool { return cell != "" && cell[0] >= '0' && cell[0] <= '9' }
	if err != nil || r.cell(fieldName) != "" || slices.ContainsFunc(cells, isNumber) {
		return
	}
	for _, f := range []field{fieldMemory, fieldVRAM, fieldClock} {
		if unit := squeeze(r.cell(f)); isUnit(unit) && l.of[f].unit == "" {
			l.of[f].unit, l.hasUnits = unit, true
		}
	}
}

// start returns a reader that has just read the header.
func (l *list) start() *table.Reader {
	rows := table.NewReader(l.file, l.text, l.delimiter)
	for range l.titleRows + 1 {
		_, _ = rows.Next() // findHeader has read these rows
	}
	return rows
}

// each visits the rows that describe hosts.
func (l *list) each(visit func(r row) error) error {
	rows := l.start()
	if l.hasUnits {
		_, _ = rows.Next()
	}
	for {
		cells, err := rows.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if r := (row{l, rows, cells}); !r.isAside() {
			if err := visit(r); err != nil {
				return err
			}
		}
	}
}

// count adds up the hosts without expanding any range.
func (l *list) count() (int, error) {
	var total int64
	err := l.each(func(r row) error {
		hosts, err := r.names()
		if err != nil {
			return err
		}
		if total += hosts.Count(); total > codec.MaxHosts {
			return r.fault(l.of[fieldName], fmt.Errorf("this takes the list past the limit of %d hosts", codec.MaxHosts))
		}
		return nil
	})
	if err == nil && total == 0 {
		err = l.start().Errorf(0, "there are no hosts below this header")
	}
	return int(total), err
}

func (l *list) read(total int) (codec.Inventory, error) {
	hosts := make([]codec.Host, 0, total)
	lines := make(map[string]int, total)
	err := l.each(func(r row) error {
		s, err := r.shape()
		if err != nil {
			return err
		}
		labels, err := r.labelSet()
		if err != nil {
			return err
		}
		line := r.rows.Position(0).Line
		list, _ := r.names() // count has checked them
		if err := l.outlines.Count(list.Count(), s.vnodes); err != nil {
			return r.rows.Errorf(0, "%v", err)
		}
		for name := range list.All() {
			folded := strings.ToLower(name)
			if first, again := lines[folded]; again {
				return r.fault(l.of[fieldName], fmt.Errorf("duplicate host %q, first listed on line %d", name, first))
			}
			lines[folded] = line
			hosts = append(hosts, codec.Host{Name: name, Attributes: s.attributes, Labels: labels, Vnodes: s.vnodes})
		}
		return nil
	})
	if err != nil {
		return codec.Inventory{}, err
	}
	return codec.Inventory{Hosts: hosts}, nil
}

// decimalMark returns the mark that the file's numbers agree on. If none shows
// it, commas between cells mean a point, since a spreadsheet that writes decimal
// commas separates cells by something else.
func (l *list) decimalMark() byte {
	if l.marked {
		return l.mark
	}
	seen := make(map[byte]bool)
	_ = l.each(func(r row) error { // count has met any error
		for _, f := range []field{fieldCores, fieldThreads, fieldMemory, fieldVRAM, fieldClock} {
			if n, err := table.Scan(r.cell(f)); err == nil {
				seen[n.Mark(isWhole(f, l.of[f].unitOf(n)))] = true
			}
		}
		return nil
	})
	switch l.marked = true; {
	case seen[','] && !seen['.']:
		l.mark = ','
	case !seen[','] && (seen['.'] || l.delimiter == ','):
		l.mark = '.'
	}
	return l.mark
}
