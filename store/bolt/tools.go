package bolt

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/gohard/go-hard/store"
)

// A Report describes a store that was checked, exported or imported.
type Report struct {
	Format    int           `json:"format"`
	FileBytes int64         `json:"file_bytes"`
	Records   int           `json:"records"`
	Tables    []TableReport `json:"tables"`

	// Flaw, unless empty, is what is wrong with the file. The next Open will
	// rebuild it. There may be a flaw without any record being lost.
	Flaw string `json:"flaw,omitempty"`
}

// A TableReport counts the intact records of a table, and their keys' and values' bytes.
type TableReport struct {
	Table   store.Table `json:"table"`
	Records int         `json:"records"`
	Bytes   int64       `json:"bytes"`
}

func (f *folder) report(c *contents) Report {
	r := Report{Format: currentFormat, Records: len(c.records), Tables: []TableReport{}}
	if info, err := os.Stat(f.path()); err == nil {
		r.FileBytes = info.Size()
	}
	if c.flaw != nil {
		r.Flaw = c.flaw.Error()
	}
	for i, record := range c.records {
		if i == 0 || record.Table != c.records[i-1].Table {
			r.Tables = append(r.Tables, TableReport{Table: record.Table})
		}
		t := &r.Tables[len(r.Tables)-1]
		t.Records++
		t.Bytes += int64(len(record.Key) + len(record.Value))
	}
	return r
}

// Check reads the store in a folder and changes nothing. If a Scan would report
// damage, it returns that *store.DamageError with the report of what is intact.
// Other errors match store.ErrLocked while a node is running, store.ErrNewer,
// or fs.ErrNotExist if there is no store.
func Check(dir string) (Report, error) {
	return withContents(dir, func(*contents) error { return nil })
}

// Export writes every intact record of the store in a folder to w, compressed,
// for Import. It changes nothing, and its results are Check's: after a
// *store.DamageError the export is whole, and has what could be saved.
func Export(dir string, w io.Writer) (Report, error) {
	return withContents(dir, func(c *contents) error { return writeExport(w, c.records) })
}

func withContents(dir string, use func(*contents) error) (Report, error) {
	f, err := shareFolder(dir)
	if err != nil {
		return Report{}, fmt.Errorf("store in %s: %w", dir, err)
	}
	defer func() { _ = f.close() }() // nothing was written
	c, err := f.read()
	if err != nil {
		return Report{}, fmt.Errorf("store in %s: %w", dir, err)
	}
	if err := use(c); err != nil {
		return Report{}, err
	}
	if c.damage != nil {
		return f.report(c), fmt.Errorf("store in %s: %w", dir, c.damage)
	}
	return f.report(c), nil
}

// Import makes a store in a folder from what Export wrote, all or nothing. If
// the folder has a store already, its error matches fs.ErrExist.
//
// Leases may have been granted since the export, so the new store reports
// damage to every table, and a node that opens it waits them out.
func Import(dir string, r io.Reader) (Report, error) {
	records, err := readExport(r, maxImport)
	if err != nil {
		return Report{}, err
	}
	f, err := lockFolder(dir)
	if err != nil {
		return Report{}, explain(dir, err)
	}
	defer func() { _ = f.close() }() // replace has synced whatever matters
	if _, err := os.Lstat(f.path()); err == nil {
		return Report{}, explain(dir, fmt.Errorf("%w: move %s away first, or import into another folder", fs.ErrExist, fileName))
	}
	c := &contents{records: records, commits: f.witnessed(), damage: &store.DamageError{
		Cause: errors.New("it was imported, and lacks whatever was written after the export"),
	}}
	if err := f.replace(c); err != nil {
		return Report{}, explain(dir, err)
	}
	return f.report(c), nil
}
