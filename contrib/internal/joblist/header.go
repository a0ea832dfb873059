package joblist

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/gohard/go-hard/codec"
)

// A field is what a column means.
type field int

const (
	fieldCores field = iota
	fieldMilliCores
	fieldMemory
	fieldGPUs
	fieldGPUShare
	fieldModels
	fields
)

// headers lists each field's headers as squeeze writes them.
var headers = [fields][]string{
	fieldCores:      {"cores", "core", "cpus", "cpu", "ncpus", "numcpu", "numcpus"},
	fieldMilliCores: {"cpumilli"},
	fieldMemory:     {"memory", "mem", "ram"},
	fieldGPUs:       {"gpus", "gpu", "ngpus", "numgpu", "numgpus", "gpucount"},
	fieldGPUShare:   {"gpumilli"},
	fieldModels:     {"gpuspec", "gpumodel", "gputype"},
}

const maxColumns = 1024

// A layout says what each column of a list means.
type layout struct {
	header []string
	of     [fields][]int // the columns
	unit   string        // of memory, for cells that have none
}

// squeeze keeps only a header's letters and digits, in lower case.
func squeeze(header string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsLetter(c) || unicode.IsDigit(c) {
			return unicode.ToLower(c)
		}
		return -1
	}, header)
}

// readHeader works out what the cells of a row would mean as headers.
func readHeader(row []string) layout {
	l := layout{header: slices.Clone(row)}
	for i, header := range row[:min(len(row), maxColumns)] {
		if f, unit, ok := meaning(squeeze(header)); ok {
			l.of[f], l.unit = append(l.of[f], i), l.unit+unit
		}
	}
	return l
}

// meaning finds the field that a header names, with any unit that it ends in.
func meaning(word string) (_ field, unit string, ok bool) {
	for f := range fields {
		if slices.Contains(headers[f], word) {
			return f, "", true
		}
	}
	for _, h := range headers[fieldMemory] {
		if unit, ok := strings.CutPrefix(word, h); ok {
			unit = spellUnit(strings.TrimPrefix(unit, "in"))
			if v, err := codec.ParseValue("1" + unit); err != nil || v.Dimension() == codec.Bytes {
				return fieldMemory, unit, true // if the unit is ambiguous, its cells will say so
			}
		}
	}
	return 0, "", false
}

// spellUnit completes the Ki, Mi, Gi and Ti of Kubernetes.
func spellUnit(unit string) string {
	if len(unit) == 2 && (unit[1] == 'i' || unit[1] == 'I') {
		return unit + "B"
	}
	return unit
}

// score is higher the more a row looks like a header.
func (l *layout) score() (n int) {
	for _, columns := range l.of {
		n += min(len(columns), 1)
	}
	return n
}

// check returns what is wrong with a header, and the cell that it is in.
func (l *layout) check() (int, error) {
	if len(l.header) > maxColumns && slices.ContainsFunc(l.header[maxColumns:], func(h string) bool { return h != "" }) {
		return maxColumns, fmt.Errorf("there are more columns than the limit of %d", maxColumns)
	}
	for _, columns := range append(l.of[fieldMemory:], slices.Concat(l.of[fieldCores], l.of[fieldMilliCores])) {
		if len(columns) > 1 {
			a, b := min(columns[0], columns[1]), max(columns[0], columns[1])
			return b, fmt.Errorf("column %d, %.40q, means the same as column %d; rename or remove one", b+1, l.header[b], a+1)
		}
	}
	// Other columns are passed over, so a misspelt one would change every job in silence.
	for i, header := range l.header[:min(len(l.header), maxColumns)] {
		if near, ok := l.misspelt(header); ok {
			return i, fmt.Errorf("column %d, %.40q, is not known: is it meant to be %s? Otherwise rename it", i+1, header, near)
		}
	}
	if l.of[fieldGPUs] == nil {
		return 0, errors.New("no column counts GPUs; head one gpus or num_gpu")
	}
	return 0, nil
}

// misspelt returns the header, of a field that no column has, that an unknown one is near.
func (l *layout) misspelt(header string) (string, bool) {
	if _, _, known := meaning(squeeze(header)); known || len(header) < len("cores") {
		return "", false
	}
	var absent []string
	for f, usual := range [fields][]string{{"cores"}, {"cpu_milli"}, {"memory", "memory_mib"}, {"gpus", "num_gpu"}, {"gpu_milli"}, {"gpu_spec", "gpu_model"}} {
		if l.of[f] == nil {
			absent = append(absent, usual...)
		}
	}
	return codec.NearestWord(header, absent)
}
