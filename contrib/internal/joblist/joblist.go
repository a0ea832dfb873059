package joblist

import (
	"errors"
	"io"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/internal/table"
	"github.com/gohard/go-hard/query"
)

// MaxJobs bounds the rows of a list.
const MaxJobs = 1_000_000

// The header must be among the first rows and bytes of the file.
const (
	maxTitleRows  = 50
	maxTitleBytes = 1 << 20
)

// A Job is one row: some cores, GPUs and memory, all on one host.
type Job struct {
	Request query.Request
	GPUs    codec.Amount // that the request asks for
}

// Read reads a job list. The name of the file goes into errors, which are of type
// *codec.InputError.
func Read(file string, r io.Reader) ([]Job, error) {
	text, err := codec.ReadText(file, r)
	if err != nil {
		return nil, err
	}
	l, err := open(file, text)
	if err != nil {
		return nil, err
	}
	var jobs []Job
	for header := l.rows.Position(0); ; {
		switch l.cells, err = l.rows.Next(); {
		case errors.Is(err, io.EOF) && jobs == nil:
			return nil, l.rows.ErrorAt(header, "there are no jobs below this header")
		case errors.Is(err, io.EOF):
			return jobs, nil
		case err != nil:
			return nil, err
		case l.isAside(), jobs == nil && l.takeUnits():
			continue
		case len(jobs) == MaxJobs:
			return nil, l.rows.Errorf(0, "this takes the list past the limit of %d jobs", MaxJobs)
		}
		job, err := l.job()
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, job)
	}
}

// A list is a file being read, and the row that it is at.
type list struct {
	layout
	rows      *table.Reader
	delimiter rune
	cells     []string
	known     map[needs]query.Request
}

// open tries each delimiter on the first rows, and returns a list that has just read
// the row that looks most like a header.
func open(file, text string) (*list, error) {
	l, titleRows := &list{known: map[needs]query.Request{}}, 0
	for _, delimiter := range table.Delimiters {
		rows := table.NewReader(file, text[:min(len(text), maxTitleBytes)], delimiter)
		for i := range maxTitleRows {
			row, err := rows.Next()
			if errors.Is(err, io.EOF) {
				break
			}
			if header := readHeader(row); header.score() > l.score() {
				l.layout, l.delimiter, titleRows = header, delimiter, i
			}
		}
	}
	if l.score() == 0 {
		return nil, &codec.InputError{File: file, Line: 1, Column: 1,
			Message: "expected a row of headers such as cores,memory_mib,gpus, with commas, semicolons or tabs between"}
	}
	l.rows = table.NewReader(file, text, l.delimiter)
	for range titleRows + 1 {
		_, _ = l.rows.Next() // these rows have been read once
	}
	if cell, err := l.check(); err != nil {
		return nil, l.rows.Errorf(cell, "%v", err)
	}
	return l, nil
}
