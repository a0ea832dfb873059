package hostlist

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/gohard/go-hard/codec"
)

// A field is what a column means.
type field int

const (
	fieldName field = iota
	fieldCores
	fieldThreads
	fieldThreadsPerCore
	fieldPackages
	fieldNUMANodes
	fieldMemory
	fieldGPUs
	fieldGPUModel
	fieldVRAM
	fieldGPUPackages
	fieldISA
	fieldClock
	fieldCPUModel
	fields
)

// headers lists each field's headers as squeeze writes them. Where a file has
// several, the first of these counts and the others are labels.
var headers = [fields][]string{
	fieldName:           {"host", "hostname", "node", "nodename", "name", "sn", "hosts", "hostnames", "nodes", "server", "machine"},
	fieldCores:          {"cores", "cpucores", "core", "cpus", "vcpus", "cpumilli", "ncpus", "vcpu", "cpu"},
	fieldThreads:        {"threads"},
	fieldThreadsPerCore: {"threadspercore"},
	fieldPackages:       {"packages", "sockets"},
	fieldNUMANodes:      {"numanodes"},
	fieldMemory:         {"memory", "mem", "ram"},
	fieldGPUs:           {"gpus", "gpu", "gpucount", "ngpus"},
	fieldGPUModel:       {"gpumodel", "gputype", "model"},
	fieldVRAM:           {"vram", "gpumemory", "gpumem", "gpuram"},
	fieldGPUPackages:    {"gpupackageaffinity"},
	fieldISA:            {"isa", "arch", "architecture"},
	fieldClock:          {"clock", "cpuclock", "frequency", "freq"},
	fieldCPUModel:       {"cpumodel"},
}

const (
	maxColumns = codec.MaxLabels
	maxHeader  = 255
)

// A column is a header's place in the row and what it says.
type column struct {
	index  int
	header string
	rank   int       // of its header among the field's
	unit   string    // of cells that have none
	label  codec.Key // where the column is a label
}

// A layout says what each column of a list means.
type layout struct {
	of       [fields]*column
	labels   []*column
	hardware []*column // those that a host's vnodes and attributes are read from
	header   []string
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

// labelKey writes a header as a word that a request can use.
func labelKey(header string) codec.Key {
	words := strings.FieldsFunc(strings.ToLower(header), func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && c != '-' && c != '.'
	})
	key := strings.Join(words, "_")
	if key != "" && !unicode.IsLetter([]rune(key)[0]) {
		key = "_" + key
	}
	return codec.Key(key)
}

// meaning finds the field that a header names, with any unit that it ends in.
func meaning(c *column) (field, bool) {
	word := squeeze(c.header)
	for f := range fields {
		for rank, h := range headers[f] {
			unit, ok := strings.CutPrefix(word, h)
			if ok && (unit == "" || (f == fieldMemory || f == fieldVRAM || f == fieldClock) && isUnit(strings.TrimPrefix(unit, "in"))) {
				c.rank, c.unit = rank, strings.TrimPrefix(unit, "in")
				return f, true
			}
		}
	}
	return 0, false
}

// isUnit also accepts an ambiguous unit, so that its cells can say what is wrong.
func isUnit(word string) bool {
	v, err := codec.ParseValue("1" + spellUnit(word))
	return word != "" && (err != nil || v.Dimension() != codec.Plain)
}

// spellUnit completes the Ki, Mi, Gi and Ti of Kubernetes.
func spellUnit(unit string) string {
	if len(unit) == 2 && (unit[1] == 'i' || unit[1] == 'I') {
		return unit + "B"
	}
	return unit
}

// readHeader works out what the cells of a row would mean as headers.
func readHeader(row []string) *layout {
	l := &layout{header: slices.Clone(row)}
	var columns []*column
	for i, header := range row[:min(len(row), maxColumns)] {
		c := &column{index: i, header: header, label: labelKey(header)}
		if c.label == "" {
			continue
		}
		columns = append(columns, c)
		if f, ok := meaning(c); ok && (l.of[f] == nil || c.rank < l.of[f].rank) {
			l.of[f] = c
		}
	}
	if model := l.of[fieldGPUModel]; model != nil && l.of[fieldGPUs] == nil && squeeze(model.header) == "model" {
		l.of[fieldGPUModel] = nil
	}
	for _, c := range columns {
		if !slices.Contains(l.of[:], c) {
			l.labels = append(l.labels, c)
		}
		if _, shadowed := codec.Standard().Lookup(string(c.label)); shadowed || slices.Contains(l.of[fieldName+1:], c) {
			l.hardware = append(l.hardware, c)
		}
	}
	return l
}

func (l *layout) hasResources() bool {
	return l.of[fieldCores] != nil || l.of[fieldMemory] != nil || l.of[fieldGPUs] != nil
}

// score is higher the more a row looks like a header.
func (l *layout) score() int {
	n := 0
	for _, c := range l.of {
		if c != nil {
			n++
		}
	}
	return n
}

// check returns what is wrong with a header, and the cell that it is in.
func (l *layout) check() (int, error) {
	if len(l.header) > maxColumns && slices.ContainsFunc(l.header[maxColumns:], func(h string) bool { return h != "" }) {
		return maxColumns, fmt.Errorf("there are more columns than the limit of %d", maxColumns)
	}
	seen := make(map[string]int)
	for i, header := range l.header {
		word := squeeze(header)
		if first, again := seen[word]; again && word != "" {
			return i, fmt.Errorf("column %d repeats the header %.40q of column %d; rename or remove one", i+1, header, first+1)
		}
		if seen[word] = i; len(labelKey(header)) > maxHeader {
			return i, fmt.Errorf("the header is longer than the limit of %d bytes", maxHeader)
		}
	}
	if l.of[fieldName] == nil {
		return 0, fmt.Errorf("no column names the hosts; head one host, hostname, node, name or sn%s", l.misspelt(fieldName))
	}
	if !l.hasResources() {
		return 0, fmt.Errorf("no column counts a resource; head one cores, cpus, cpu_milli, memory or gpus%s",
			l.misspelt(fieldCores, fieldMemory, fieldGPUs))
	}
	for _, f := range []field{fieldGPUModel, fieldVRAM} {
		if c := l.of[f]; c != nil && l.of[fieldGPUs] == nil {
			return c.index, fmt.Errorf("%.40q describes GPUs, but no column counts them; head one gpus%s", c.header, l.misspelt(fieldGPUs))
		}
	}
	return 0, nil
}

func (l *layout) misspelt(wanted ...field) string {
	for _, c := range l.labels {
		for _, f := range wanted {
			if near, ok := codec.NearestWord(squeeze(c.header), headers[f]); ok {
				return fmt.Sprintf(" (is %.40q meant to be %s?)", c.header, near)
			}
		}
	}
	return ""
}
