package query

import "github.com/gohard/go-hard/codec"

// LoadSchema reads the layers and attributes of a .def file, or those that a
// .des file uses. Errors are of type [*codec.InputError].
func LoadSchema(path string) (*codec.Schema, error) {
	d, err := LoadDescription(path)
	if err != nil {
		return nil, err
	}
	return d.Schema, nil
}
