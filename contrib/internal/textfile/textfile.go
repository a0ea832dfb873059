// Package textfile reads a user's file as text, so that every reader blames it in the same words.
package textfile

import (
	"errors"
	"io/fs"
	"os"

	"github.com/gohard/go-hard/codec"
)

// Read returns a file's text, as codec.ReadText decodes it. Errors are of type *codec.InputError.
func Read(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return "", &codec.InputError{File: path, Message: "cannot be read: " + err.Error()}
	}
	defer f.Close()
	return codec.ReadText(path, f)
}
