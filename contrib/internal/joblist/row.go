package joblist

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/internal/table"
	"github.com/gohard/go-hard/query"
)

// The most that one job may ask for.
const (
	maxUnits  = 1_000_000
	maxMemory = 1 << 50
)

// needs are what one row asks for.
type needs struct {
	cores, gpus codec.Amount
	memory      int64
	models      string
}

// isAside reports whether the row is a comment, a Markdown fence, a total or the header again.
func (l *list) isAside() bool {
	first := strings.ToLower(l.cells[slices.IndexFunc(l.cells, func(c string) bool { return c != "" })])
	return first == "#" || strings.HasPrefix(first, "# ") || strings.HasPrefix(first, "```") ||
		strings.HasPrefix(first, "#") && len(l.cells) < len(l.header) ||
		slices.Contains([]string{"total", "totals", "grand total", "subtotal", "sum"}, strings.TrimSuffix(first, ":")) ||
		slices.EqualFunc(l.cells, l.header, strings.EqualFold)
}

func (l *list) job() (Job, error) {
	if err := l.checkWidth(); err != nil {
		return Job{}, err
	}
	n, err := l.needs()
	if err != nil {
		return Job{}, err
	}
	request, ok := l.known[n]
	if !ok {
		if request, err = n.request(); err != nil {
			return Job{}, l.rows.Errorf(0, "%v", err)
		}
		l.known[n] = request
	}
	return Job{request, n.gpus}, nil
}

func (l *list) checkWidth() error {
	for i, cell := range l.cells {
		// The first column may be a row number with no header.
		if cell != "" && (i >= len(l.header) || i > 0 && l.header[i] == "") {
			return l.rows.Errorf(i, "column %d has %.40q but no header; add one, or quote the cell before if it holds a %q", i+1, cell, l.delimiter)
		}
	}
	// Spreadsheets may drop empty cells at the end, but a count that is cut off is not taken for none.
	if last := len(l.cells) - 1; last < slices.Max(slices.Concat(l.of[:fieldGPUShare]...)) {
		return l.rows.Errorf(last, "expected %d cells with %q between, and the row ends after %d; start a note with #", len(l.header), l.delimiter, last+1)
	}
	return nil
}

func (l *list) needs() (n needs, err error) {
	var amounts [fields]int64
	for f := range fieldModels {
		if amounts[f], err = l.amount(f); err != nil {
			return n, l.fault(f, err)
		}
	}
	n = needs{codec.Amount(amounts[fieldCores] + amounts[fieldMilliCores]), codec.Amount(amounts[fieldGPUs]), amounts[fieldMemory], l.cell(fieldModels)}
	switch share := codec.Amount(amounts[fieldGPUShare]); {
	case l.cell(fieldGPUShare) == "", share == codec.Whole && n.gpus%codec.Whole == 0, share == 0 && n.gpus == 0:
	case n.gpus == codec.Whole && share > 0 && share < codec.Whole:
		n.gpus = share
	default:
		return n, l.fault(fieldGPUShare, fmt.Errorf("expected 1 to 1000 thousandths for a job with one GPU, 1000 with several and 0 with none; found %d with %v",
			share, units(n.gpus)))
	}
	return n, nil
}

func units(a codec.Amount) float64 { return float64(a) / float64(codec.Whole) }

func (n needs) request() (query.Request, error) {
	var parts []query.Part
	if n.gpus > 0 {
		parts = append(parts, withModels(query.GPUs(units(n.gpus)), n.models))
	}
	if n.cores > 0 {
		parts = append(parts, query.Cores(units(n.cores)))
	}
	if n.memory > 0 {
		parts = append(parts, query.Memory(n.memory))
	}
	if parts == nil {
		return query.Request{}, errors.New("the job asks for no cores, memory or GPUs")
	}
	return query.New(append(parts, query.Same(codec.KeyHost))...)
}

func withModels(gpus query.Item, list string) query.Item {
	var models []codec.Value
	for _, model := range strings.FieldsFunc(list, func(c rune) bool { return strings.ContainsRune("|,;", c) }) {
		if model = strings.TrimSpace(model); model != "" {
			models = append(models, codec.Text(model))
		}
	}
	if models == nil {
		return gpus
	}
	return gpus.Where(query.In(codec.KeyModel, models...))
}

// cell returns a field's cell, or "" for none. A count that is unknown is not none.
func (l *list) cell(f field) string {
	c := l.of[f]
	if c == nil || c[0] >= len(l.cells) || l.cells[c[0]] == "-" || f == fieldModels && table.Missing(l.cells[c[0]]) {
		return ""
	}
	return l.cells[c[0]]
}

// takeUnits reports whether the row is a second one of the header, with units in
// brackets and no number, and takes in the unit of memory.
func (l *list) takeUnits() bool {
	isUnit := func(cell string) bool {
		return cell == "-" || strings.HasPrefix(cell, "(") || strings.HasPrefix(cell, "[")
	}
	if !slices.ContainsFunc(l.cells, isUnit) || slices.ContainsFunc(l.cells, func(cell string) bool { return cell != "" && !isUnit(cell) }) {
		return false
	}
	if l.unit == "" {
		l.unit = spellUnit(strings.Trim(l.cell(fieldMemory), "()[] "))
	}
	return true
}

func (l *list) fault(f field, err error) error {
	c := l.of[f][0]
	return l.rows.Errorf(c, "column %d, %.40q: %v", c+1, l.header[c], err)
}

// amount reads a field's cell as bytes, or as thousandths of a unit.
func (l *list) amount(f field) (int64, error) {
	cell := l.cell(f)
	if cell == "" {
		return 0, nil
	}
	n, err := table.Scan(cell)
	if err != nil {
		return 0, err
	}
	if f == fieldMemory {
		return l.bytes(n)
	}
	inThousandths := f == fieldMilliCores || f == fieldGPUShare || n.Unit == "m"
	decimal, err := n.Decimal(inThousandths, l.decimalMark)
	if err != nil {
		return 0, err
	}
	value, _ := strconv.ParseFloat(decimal, 64) // out of range is infinite, and so past the limit
	if !inThousandths {
		value *= float64(codec.Whole)
	}
	switch {
	case n.Unit != "" && n.Unit != "m":
		return 0, fmt.Errorf("expected a number with no unit, found %.40q", cell)
	case value > maxUnits*float64(codec.Whole):
		return 0, fmt.Errorf("%.40s is more than the limit of %d cores or GPUs for one job", cell, maxUnits)
	case math.Abs(value-math.Round(value)) > 1e-6:
		return 0, fmt.Errorf("%.40s is finer than a thousandth of a core or GPU", cell)
	}
	return int64(math.Round(value)), nil
}

func (l *list) bytes(n table.Number) (int64, error) {
	unit := spellUnit(n.Unit)
	if unit == "" {
		unit = l.unit
	}
	small := slices.Contains([]string{"b", "byte", "bytes", "kb", "kib", "mb", "mib"}, strings.ToLower(unit))
	decimal, err := n.Decimal(small, l.decimalMark)
	if err != nil || decimal == "0" {
		return 0, err
	}
	v, err := codec.ParseValue(decimal + unit)
	switch {
	case err != nil:
		return 0, err
	case v.Dimension() != codec.Bytes:
		return 0, fmt.Errorf("expected a size with its unit, in the cell as in 16GiB or in the header as in memory_mib; found %.40q", l.cell(fieldMemory))
	case v.Float() > maxMemory:
		return 0, fmt.Errorf("%v is more than the limit of 1PiB for one job; is the unit right?", v)
	}
	return int64(math.Round(v.Float())), nil
}

// decimalMark returns what a mark before three digits means, or 0 if that is not known. A
// spreadsheet that writes decimal commas separates cells by something else.
func (l *list) decimalMark() byte {
	if l.delimiter == ',' {
		return '.'
	}
	return 0
}
