package hwloc

import (
	"cmp"
	"io"
	"path/filepath"
	"strings"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/probe/internal/machine"
)

// Read returns the inventory of the one host that a topology describes, with
// only its allowed, online CPUs. The host has the name that the topology gives,
// or else the file's. Errors are of type *codec.InputError.
func Read(file string, r io.Reader) (codec.Inventory, error) {
	text, err := codec.ReadText(file, r)
	if err != nil {
		return codec.Inventory{}, err
	}
	t := &topology{document: document{file: file, text: text}, objects: make(map[string][]*element)}
	for _, step := range []func(){t.parse, t.readTop, t.readGPUs, t.readNodes, t.readCores, t.readDistances} {
		if step(); t.err != nil {
			return codec.Inventory{}, t.err
		}
	}
	inv := codec.Inventory{Hosts: []codec.Host{t.machine.Host()}}
	if err := inv.Validate(); err != nil {
		t.failAt(t.top.offset, "%v", err)
		return codec.Inventory{}, t.err
	}
	return inv, nil
}

// A topology is a document being turned into a machine.
type topology struct {
	document
	version int
	top     *element
	objects map[string][]*element // by kind, in the order of the file
	machine machine.Machine
}

func (t *topology) readTop() {
	switch major, _, _ := strings.Cut(t.root.get("version"), "."); major {
	case "", "1":
		t.version = 1
	case "2", "3":
		t.version = int(major[0] - '0')
	default:
		t.failAt(t.root.offset, "version %.20q of the format is not known; export version 1, 2 or 3", t.root.get("version"))
	}
	t.root.walk(func(e *element) {
		if kind := e.kind(); kind != "" {
			t.top, t.objects[kind] = cmp.Or(t.top, e), append(t.objects[kind], e)
		}
	})
	if len(t.objects["PU"]) == 0 {
		t.failAt(t.root.offset, "the topology has no processing unit: no object is of type PU")
		return
	}
	if machines := t.objects["Machine"]; len(machines) > 1 {
		t.failAt(machines[1].offset, "this is a second machine; export each to a file of its own")
	}
	// Version 3 moves these from the top object to the topology.
	about := func(name string) string { return cmp.Or(t.top.info(name), t.root.info(name)) }
	base := filepath.Base(t.file)
	t.machine.Name = machine.HostName(about("HostName"), strings.TrimSuffix(base, filepath.Ext(base)))
	t.machine.ISA = about("Architecture")
}
