package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"regexp"
	"slices"

	"golang.org/x/tools/txtar"
)

var importLine = regexp.MustCompile(`(?m)^import (?:\w+ )?"(.*)"$`)

// importsOf returns the packages that a record imports and has no section for.
func importsOf(record []byte) (paths []string) {
	sections := txtar.Parse(record).Files
	for _, match := range importLine.FindAllSubmatch(record, -1) {
		if path := string(match[1]); !slices.ContainsFunc(sections, func(f txtar.File) bool { return f.Name == path }) {
			paths = append(paths, path)
		}
	}
	return paths
}

// A reader compiles the sections of a record, as each is imported.
type reader struct {
	*module
	sections []txtar.File
	done     map[string]*types.Package
}

// read returns a record's packages, by path.
func (m *module) read(record []byte) (map[string]*types.Package, error) {
	r := reader{m, txtar.Parse(record).Files, map[string]*types.Package{}}
	for _, section := range r.sections {
		if _, err := r.Import(section.Name); err != nil {
			return nil, err
		}
	}
	return r.done, nil
}

func (r reader) Import(path string) (*types.Package, error) {
	for _, known := range []map[string]*types.Package{r.done, r.others} {
		if p, ok := known[path]; ok {
			return p, nil
		}
	}
	at := slices.IndexFunc(r.sections, func(f txtar.File) bool { return f.Name == path })
	if at < 0 {
		return nil, fmt.Errorf("there is no section for %s", path)
	}
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, r.sections[at].Data, 0)
	if err != nil {
		return nil, err
	}
	config := types.Config{Importer: r, IgnoreFuncBodies: true}
	r.done[path], err = config.Check(path, positions, []*ast.File{file}, nil)
	return r.done[path], err
}
