package bolt

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"io"

	"github.com/gohard/go-hard/store"
)

// This file reads version 2 of bbolt's file layout with every offset checked.
// bbolt itself follows offsets into a memory map on trust, so one bad byte can
// make it fault, or recurse until the stack overflows, which nothing recovers.
const (
	pageSize    = 4096 // fixed, so that a file does not depend on the machine's
	headerSize  = 16
	elementSize = 16
	bucketSize  = 16 // a bucket's root page and sequence; an inline page may follow
	metaSize    = 64

	boltMagic   = 0xED0CDAED
	boltVersion = 2

	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10

	bucketFlag = 0x01
)

var native = binary.NativeEndian

// A meta is one of the two pages from which a commit's other pages are reached.
type meta struct {
	root, freelist, pages, txid uint64
}

func readMeta(file io.ReaderAt, id int64) (meta, error) {
	var b [metaSize]byte
	if _, err := file.ReadAt(b[:], id*pageSize+headerSize); err != nil {
		return meta{}, fmt.Errorf("meta page %d cannot be read: %w", id, err)
	}
	sum := fnv.New64a()
	_, _ = sum.Write(b[:metaSize-8])
	if native.Uint32(b[0:]) != boltMagic || native.Uint64(b[metaSize-8:]) != sum.Sum64() {
		return meta{}, fmt.Errorf("meta page %d fails its checksum", id)
	}
	if version := native.Uint32(b[4:]); version > boltVersion {
		return meta{}, fmt.Errorf("%w: it has bbolt's layout %d, and this release reads %d; upgrade to use it", store.ErrNewer, version, boltVersion)
	} else if version != boltVersion || native.Uint32(b[8:]) != pageSize {
		return meta{}, fmt.Errorf("meta page %d belongs to another program's file", id)
	}
	return meta{
		root: native.Uint64(b[16:]), freelist: native.Uint64(b[32:]),
		pages: native.Uint64(b[40:]), txid: native.Uint64(b[48:]),
	}, nil
}

// A page is at least a header long, and includes its overflow pages.
type page []byte

func (p page) id() uint64     { return native.Uint64(p) }
func (p page) kind() uint16   { return native.Uint16(p[8:]) }
func (p page) count() int     { return int(native.Uint16(p[10:])) }
func (p page) length() uint64 { return uint64(native.Uint32(p[12:])) + 1 }

// readPage reads the page that starts at id, out of the first limit pages. It
// checks the header before it trusts the length.
func readPage(file io.ReaderAt, id, limit uint64) (page, error) {
	if id < 2 || id >= limit {
		return nil, fmt.Errorf("page %d is outside the file", id)
	}
	p := make(page, pageSize)
	if _, err := file.ReadAt(p, int64(id)*pageSize); err != nil {
		return nil, fmt.Errorf("page %d cannot be read: %w", id, err)
	}
	if p.id() != id || p.length() > limit-id {
		return nil, fmt.Errorf("page %d has a bad header", id)
	}
	if p.length() > 1 {
		p = make(page, p.length()*pageSize)
		if _, err := file.ReadAt(p, int64(id)*pageSize); err != nil {
			return nil, fmt.Errorf("page %d cannot be read: %w", id, err)
		}
	}
	return p, nil
}

// An element is a key with a value and flags in a leaf, or with a child in a branch.
type element struct {
	key, value []byte
	flags      uint32
	child      uint64
}

// element returns the i-th element, unless it reaches outside the page.
func (p page) element(i int) (e element, ok bool) {
	at := uint64(headerSize + i*elementSize)
	if at+elementSize > uint64(len(p)) {
		return e, false
	}
	word := func(n uint64) uint64 { return uint64(native.Uint32(p[at+4*n:])) }
	var key, value, end uint64
	if p.kind() == branchPage {
		key = at + word(0)
		value = key + word(1)
		end, e.child = value, native.Uint64(p[at+8:])
	} else {
		key = at + word(1)
		value = key + word(2)
		end, e.flags = value+word(3), uint32(word(0))
	}
	if end > uint64(len(p)) || key == value {
		return e, false
	}
	e.key, e.value = p[key:value:value], p[value:end:end]
	return e, true
}

// free returns the ids that a freelist page lists.
func (p page) free() (ids []uint64, ok bool) {
	if p.kind() != freelistPage {
		return nil, false
	}
	list, n := p[headerSize:], uint64(p.count())
	if n == 0xFFFF { // the count did not fit the header
		list, n = list[8:], native.Uint64(list)
	}
	if n > uint64(len(list)/8) {
		return nil, false
	}
	for i := range n {
		ids = append(ids, native.Uint64(list[8*i:]))
	}
	return ids, true
}
