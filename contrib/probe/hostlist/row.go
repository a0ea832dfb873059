package hostlist

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/internal/names"
	"github.com/gohard/go-hard/contrib/internal/table"
	"github.com/gohard/go-hard/contrib/probe/internal/machine"
)

// A row is the row that a list's reader is at.
type row struct {
	*list
	rows  *table.Reader
	cells []string
}

// A shape is what identical hosts share.
type shape struct {
	attributes codec.Attributes
	vnodes     []codec.Vnode
}

func (r row) text(c *column) string {
	if c == nil || c.index >= len(r.cells) {
		return ""
	}
	return r.cells[c.index]
}

// cell returns a field's cell, or "" if it has no value.
func (r row) cell(f field) string {
	if text := r.text(r.of[f]); !table.Missing(text) {
		return text
	}
	return ""
}

func (r row) fault(c *column, err error) error {
	return r.rows.Errorf(min(c.index, len(r.cells)-1), "column %d, %.40q: %v", c.index+1, c.header, err)
}

// isAside reports whether the row is a comment, a Markdown fence, a total or the header again.
func (r row) isAside() bool {
	first := r.cells[slices.IndexFunc(r.cells, func(c string) bool { return c != "" })]
	name := r.text(r.of[fieldName])
	if strings.HasPrefix(r.cells[0], "#") && (r.of[fieldName].index == 0 || name == "" || strings.HasPrefix(first, "# ")) {
		return true
	}
	if strings.HasPrefix(first, "```") {
		return true
	}
	if name == "" {
		name = first
	}
	for _, total := range []string{"total", "totals", "grand total", "subtotal", "sum"} {
		if strings.EqualFold(strings.TrimSuffix(name, ":"), total) {
			return true
		}
	}
	return slices.EqualFunc(r.cells, r.header, strings.EqualFold)
}

func (r row) names() (names.List, error) {
	for i, cell := range r.cells {
		// The first column may be a row number with no header.
		if cell != "" && (i >= len(r.header) || i > 0 && r.header[i] == "") {
			return names.List{}, r.rows.Errorf(i, "column %d has %.40q but no header; add one, or quote the cell before if it holds a %q",
				i+1, cell, r.delimiter)
		}
	}
	if len(r.cells) == 1 {
		return names.List{}, r.rows.Errorf(0, "expected %d cells with %q between, and found only %.40q; start a note with #",
			len(r.header), r.delimiter, r.cells[0])
	}
	c := r.of[fieldName]
	list, err := names.ParseHosts(r.text(c))
	if err == nil && list.Count() == 0 {
		err = errors.New("the host has no name")
	}
	if err != nil {
		return names.List{}, r.fault(c, err)
	}
	return list, nil
}

// keyOf joins some cells into a map key, which is valid until the next call.
func (r row) keyOf(columns []*column) []byte {
	r.key = r.key[:0]
	for _, c := range columns {
		r.key = append(append(r.key, r.text(c)...), 0)
	}
	return r.key
}

func (r row) labelSet() (codec.Labels, error) {
	key := r.keyOf(r.labels)
	labels, ok := r.labelSets[string(key)]
	if ok {
		return labels, nil
	}
	for _, c := range r.labels {
		if text := r.text(c); len(text) > codec.MaxValueText {
			return nil, r.fault(c, fmt.Errorf("the cell is longer than the limit of %d bytes", codec.MaxValueText))
		} else if text != "" {
			if labels == nil {
				labels = make(codec.Labels, len(r.labels))
			}
			labels[c.label] = r.plainNumber(text)
		}
	}
	r.labelSets[string(key)] = labels
	return labels, nil
}

var (
	groupedNumber = regexp.MustCompile(`^[1-9]\d{0,2}((,\d{3}){2,}|([ \x{202f}'’]\d{3}){2,})(\.\d+)?$`)
	commaNumber   = regexp.MustCompile(`^(\d+|[1-9]\d{0,2}([. \x{202f}]\d{3})+)(,\d+)?$`)
)

// plainNumber writes a label that a spreadsheet has formatted as a number in
// the way that requests do, so that they can compare it. Other text stays as it is.
func (r row) plainNumber(text string) string {
	if text[0] < '0' || text[0] > '9' || !strings.ContainsAny(text, ".,' \u202f’") {
		return text
	}
	n, err := table.Scan(text)
	if _, notAddress := netip.ParseAddr(text); err != nil || notAddress == nil || n.Unit != "" {
		return text
	}
	mark := byte('.')
	if !groupedNumber.MatchString(text) {
		if mark = r.decimalMark(); mark == 0 && r.delimiter == ';' {
			mark = n.Mark(false)
		}
		if mark != ',' || !commaNumber.MatchString(text) {
			return text
		}
	}
	if plain, err := n.Decimal(false, func() byte { return mark }); err == nil {
		return plain
	}
	return text
}

func (r row) shape() (shape, error) {
	key := r.keyOf(r.hardware)
	s, ok := r.shapes[string(key)]
	if ok {
		return s, nil
	}
	outline, err := r.outline()
	if err != nil {
		return shape{}, err
	}
	gpus, err := r.gpus(outline.Packages)
	if err != nil {
		return shape{}, err
	}
	if s.vnodes, err = r.outlines.Vnodes(outline, gpus); err != nil {
		return shape{}, r.rows.Errorf(0, "%v", err)
	}
	s.attributes = r.outlines.HostAttributes(r.cell(fieldISA))
	r.shapes[string(key)] = s
	return s, nil
}

func (r row) outline() (machine.Outline, error) {
	cells := reading{row: r}
	o := machine.Outline{
		Cores:     cells.count(fieldCores, machine.MaxCores),
		Threads:   cells.count(fieldThreads, machine.MaxCores*machine.MaxThreads),
		Packages:  cells.count(fieldPackages, machine.MaxPackages),
		NUMANodes: cells.count(fieldNUMANodes, machine.MaxCores),
		Memory:    int64(cells.quantity(fieldMemory, codec.Bytes, machine.MaxMemory)),
		CPU:       machine.Traits{Model: r.cell(fieldCPUModel), Clock: cells.quantity(fieldClock, codec.Frequency, 1e12)},
	}
	if perCore := cells.count(fieldThreadsPerCore, machine.MaxThreads); o.Threads == 0 {
		o.Threads = perCore * o.Cores
	}
	if cells.err != nil {
		return o, cells.err
	}
	// A request takes a key for an attribute before a label, so a label with an
	// attribute's name could not be asked for unless the cores had it too.
	for _, c := range r.labels {
		if text := r.text(c); !table.Missing(text) {
			o.CPU.Supply(c.label, text)
		}
	}
	if err := (machine.Outline{Cores: o.Cores, Packages: o.Packages}).Check(); err != nil {
		return o, r.fault(r.of[fieldPackages], err)
	}
	if err := o.Check(); err != nil {
		return o, r.fault(r.of[fieldThreads], fmt.Errorf("%w; head the column threads_per_core if it counts those of one core", err))
	}
	return o, nil
}

func (r row) gpus(packages int) ([]machine.Devices, error) {
	cells := reading{row: r}
	all := machine.Devices{Kind: codec.GPU, Package: codec.Nowhere, Count: cells.count(fieldGPUs, machine.MaxDevices),
		Traits: machine.Traits{Model: r.cell(fieldGPUModel), VRAM: cells.quantity(fieldVRAM, codec.Bytes, machine.MaxMemory)}}
	wiring := strings.FieldsFunc(r.cell(fieldGPUPackages), func(c rune) bool { return strings.ContainsRune("|,; ", c) })
	if cells.err != nil || len(wiring) == 0 {
		return []machine.Devices{all}, cells.err
	}
	var devices []machine.Devices
	for i, word := range wiring {
		p, err := strconv.Atoi(word)
		if err != nil || p < 0 || p >= packages || len(wiring) != all.Count {
			return nil, r.fault(r.of[fieldGPUPackages], fmt.Errorf(
				"expected a package from 0 to below %d for each of the %d GPUs, such as 0|0|1|1", packages, all.Count))
		}
		one := all
		one.First, one.Count, one.Package = i, 1, p
		devices = machine.Join(devices, one)
	}
	return devices, nil
}

// A reading reads a row's numbers and keeps the first error.
type reading struct {
	row
	err error
}

func (r *reading) fail(f field, format string, args ...any) {
	if r.err == nil {
		r.err = r.fault(r.of[f], fmt.Errorf(format, args...))
	}
}

func (c *column) unitOf(n table.Number) string {
	if n.Unit != "" {
		return spellUnit(n.Unit)
	}
	return spellUnit(c.unit)
}

// isWhole reports whether a field's numbers have no fraction in that unit.
func isWhole(f field, unit string) bool {
	if f != fieldMemory && f != fieldVRAM && f != fieldClock {
		return true
	}
	return slices.Contains([]string{"b", "byte", "bytes", "kb", "kib", "mb", "mib", "hz", "khz"}, strings.ToLower(unit))
}

// number returns a field's cell in plain decimal, or "" if it is empty or faulty.
func (r *reading) number(f field) (table.Number, string) {
	if r.cell(f) == "" {
		return table.Number{}, ""
	}
	n, err := table.Scan(r.cell(f))
	if err != nil {
		r.fail(f, "%v", err)
		return n, ""
	}
	decimal, err := n.Decimal(isWhole(f, r.of[f].unitOf(n)), r.decimalMark)
	if err != nil {
		r.fail(f, "%v", err)
	}
	return n, decimal
}

func (r *reading) count(f field, limit int) int {
	n, decimal := r.number(f)
	if decimal == "" {
		return 0
	}
	value, _ := strconv.ParseFloat(decimal, 64) // out of range is infinite, and so past the limit
	if f == fieldCores && (n.Unit == "m" || squeeze(r.of[f].header) == "cpumilli" && n.Unit == "") {
		value, n.Unit = math.Floor(value/1000), ""
	}
	if kind := codec.ParseKind(n.Unit); f == fieldCores && kind == codec.Core || f == fieldGPUs && kind == codec.GPU {
		n.Unit = ""
	}
	switch {
	case n.Unit != "" || value != math.Trunc(value):
		r.fail(f, "expected a whole number, found %.40q", r.cell(f))
	case value > float64(limit):
		r.fail(f, "%.40s is more than the limit of %d for one host", r.cell(f), limit)
	default:
		return int(value)
	}
	return 0
}

func (r *reading) quantity(f field, dimension codec.Dimension, limit uint64) uint64 {
	n, decimal := r.number(f)
	if decimal == "" || decimal == "0" {
		return 0
	}
	example := "GiB"
	if dimension == codec.Frequency {
		example = "GHz"
	}
	c := r.of[f]
	v, err := codec.ParseValue(decimal + c.unitOf(n))
	switch {
	case err != nil:
		r.fail(f, "%v", err)
	case c.unitOf(n) == "":
		r.fail(f, "%.40s has no unit; write one in the cell, as in %s%s, or in the header, as in \"%s (%s)\"",
			r.cell(f), decimal, example, c.header, example)
	case v.Dimension() != dimension:
		r.fail(f, "expected a %s in a unit such as %s, found %.40q", dimension, example, decimal+" "+c.unitOf(n))
	case v.Float() > float64(limit):
		r.fail(f, "%v is more than the limit of %v; is the unit right?", v, codec.Number(limit, dimension))
	case dimension == codec.Bytes && isRounded(decimal):
		r.fail(f, "%.40s has been rounded by a spreadsheet; format the column as a number with all its digits", r.cell(f))
	default:
		return uint64(math.Round(v.Float()))
	}
	return 0
}

// isRounded reports whether a number such as 2.06158e+11 lacks some of its digits.
func isRounded(decimal string) bool {
	mantissa, exponent, _ := strings.Cut(decimal, "e")
	_, fraction, _ := strings.Cut(mantissa, ".")
	power, _ := strconv.Atoi(exponent)
	return len(fraction) > 1 && len(fraction) < power-1
}
