package bolt

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/gohard/go-hard/store"
)

const maxDepth = 64 // of a tree; every branch has two children or more

// A walk collects the intact records of one commit, and notes the first thing
// that it meets which bbolt could not have written.
type walk struct {
	file io.ReaderAt
	meta meta
	seen []bool // by page, for the pages that the file really has

	flaw     error
	manifest []byte
	records  []store.Record
	tallies  tallies
	lastKey  []byte
	buckets  []string
}

func newWalk(file io.ReaderAt, size int64, m meta) *walk {
	w := &walk{file: file, meta: m, seen: make([]bool, min(m.pages, uint64(size/pageSize))), tallies: tallies{}}
	if uint64(len(w.seen)) < m.pages {
		w.flawed("the file is cut short, to %d of %d pages", len(w.seen), m.pages)
	}
	return w
}

func (w *walk) flawed(format string, args ...any) {
	if w.flaw == nil {
		w.flaw = fmt.Errorf(format, args...)
	}
}

// claim reads a page that nothing else may use, or returns nil.
func (w *walk) claim(id uint64) page {
	if id < uint64(len(w.seen)) && w.seen[id] {
		w.flawed("page %d is used twice", id)
		return nil
	}
	p, err := readPage(w.file, id, uint64(len(w.seen)))
	if err != nil {
		w.flawed("%w", err)
		return nil
	}
	if slices.Contains(w.seen[id:id+p.length()], true) {
		w.flawed("page %d overlaps another", id)
	}
	for i := range p.length() {
		w.seen[id+i] = true
	}
	return p
}

// byTree follows the tree from its root, as bbolt would. If it finds no flaw,
// bbolt can safely open the file.
func (w *walk) byTree() {
	w.tree(w.claim(w.meta.root), "", nil, 0)
	if !slices.Equal(w.buckets, []string{manifestBucket, recordBucket}) {
		w.flawed("the root page does not list the buckets of a store")
	}
	w.freelist()
	for id := 2; id < len(w.seen); id++ {
		if !w.seen[id] {
			w.flawed("page %d is neither used nor free", id)
		}
	}
}

// tree walks a page of a bucket, or of the list of buckets if that is "".
// Unless first is nil, it is the key that the page must begin with.
func (w *walk) tree(p page, bucket string, first []byte, depth int) {
	if p == nil {
		return
	}
	branch := p.kind() == branchPage
	if !branch && p.kind() != leafPage || depth > maxDepth || p.count() == 0 && (branch || first != nil) {
		w.flawed("page %d is not part of a tree", p.id())
		return
	}
	for i := range p.count() {
		e, ok := p.element(i)
		if !ok {
			w.flawed("page %d has an entry that reaches outside it", p.id())
			continue
		}
		if i == 0 && first != nil && !bytes.Equal(e.key, first) {
			w.flawed("page %d does not begin with the key that its parent gives", p.id())
		}
		switch {
		case branch:
			w.tree(w.claim(e.child), bucket, e.key, depth+1)
		case bucket == "":
			w.bucket(e, depth)
		case !w.leaf(e) || e.flags != 0 || (string(e.key) == manifestKey) != (bucket == manifestBucket):
			w.flawed("page %d has a damaged record", p.id())
		}
	}
}

func (w *walk) bucket(e element, depth int) {
	if e.flags != bucketFlag || len(e.value) < bucketSize {
		w.flawed("the root page has a damaged entry")
		return
	}
	name := string(e.key)
	w.buckets = append(w.buckets, name)
	if root := native.Uint64(e.value); root != 0 {
		w.tree(w.claim(root), name, nil, depth+1)
	} else if p := inline(e); p != nil {
		w.tree(p, name, nil, depth+1)
	} else {
		w.flawed("the root page has a damaged bucket")
	}
}

// inline returns the page that a small bucket keeps in its own entry, or nil.
func inline(e element) page {
	if len(e.value) < bucketSize+headerSize {
		return nil
	}
	if p := page(e.value[bucketSize:]); p.id() == 0 && p.kind() == leafPage && p.length() == 1 {
		return p
	}
	return nil
}

// leaf keeps a record or the manifest, and reports whether it was intact.
func (w *walk) leaf(e element) bool {
	if string(e.key) == manifestKey {
		w.manifest = e.value
		return true
	}
	r, ok := decodeRecord(e.key, e.value)
	if !ok {
		return false
	}
	if bytes.Compare(w.lastKey, e.key) >= 0 {
		w.flawed("the records are out of order")
	}
	w.lastKey = e.key
	w.records = append(w.records, r)
	w.tallies.add(r.Table, e.value)
	return true
}

// freelist marks the free pages as seen, and reports whether the list is plausible.
func (w *walk) freelist() bool {
	p := w.claim(w.meta.freelist)
	if p == nil {
		return false
	}
	ids, ok := p.free()
	for _, id := range ids {
		switch {
		case id < 2 || id >= w.meta.pages:
			ok = false
		case id < uint64(len(w.seen)):
			ok = ok && !w.seen[id]
			w.seen[id] = true
		}
	}
	if !ok {
		w.flawed("the list of free pages is damaged")
	}
	return ok
}

// bySweep reads every leaf that is not free, so it reaches those below a lost
// branch, and never the old versions of records that linger in free pages. It
// reports false if it cannot tell which pages are free.
func (w *walk) bySweep() bool {
	if !w.freelist() {
		return false
	}
	for id := uint64(2); id < uint64(len(w.seen)); id++ {
		if w.seen[id] {
			continue
		}
		if p, err := readPage(w.file, id, uint64(len(w.seen))); err == nil && p.kind() == leafPage {
			w.sweep(p, true)
		}
	}
	return true
}

func (w *walk) sweep(p page, outer bool) {
	for i := range p.count() {
		if e, ok := p.element(i); ok && !w.leaf(e) && outer {
			if inner := inline(e); inner != nil {
				w.sweep(inner, false)
			}
		}
	}
}

// sorted returns the records in the order of a scan, each once.
func (w *walk) sorted() []store.Record {
	order := func(a, b store.Record) int { return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Key, b.Key)) }
	if !slices.IsSortedFunc(w.records, order) {
		slices.SortStableFunc(w.records, order)
	}
	return slices.CompactFunc(w.records, func(a, b store.Record) bool { return order(a, b) == 0 })
}
