package compat

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/gohard/go-hard/contrib/internal/record"
	"github.com/gohard/go-hard/overlay"
)

// TestRecordOfFields covers every .proto file in the module, and so stored records too.
func TestRecordOfFields(t *testing.T) {
	facts := []string{fmt.Sprint("protocol ", overlay.Protocol)}
	err := filepath.WalkDir("../../..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") && entry.Name() != ".." {
			return filepath.SkipDir
		}
		if err != nil || filepath.Ext(path) != ".proto" {
			return err
		}
		// Two files of one name in a program's registry make it panic as it starts, so ours go by their whole paths.
		file, err := protoregistry.GlobalFiles.FindFileByPath(strings.TrimPrefix(filepath.ToSlash(path), "../../../"))
		if err != nil {
			return fmt.Errorf("%s should be generated from the module's root, and this test should import a package that uses it: %w", path, err)
		}
		facts = append(facts, fieldsIn(file)...)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	record.Check(t, "testdata/fields.txt", facts)
}

// A scope is a file or a message.
type scope interface {
	Messages() protoreflect.MessageDescriptors
	Enums() protoreflect.EnumDescriptors
}

func fieldsIn(s scope) (facts []string) {
	for enum := range each(s.Enums()) {
		for value := range each(enum.Values()) {
			facts = append(facts, fmt.Sprintf("%s %2d %s", enum.FullName(), value.Number(), value.Name()))
		}
	}
	for message := range each(s.Messages()) {
		facts = append(facts, fieldsIn(message)...)
		for field := range each(message.Fields()) {
			fact := fmt.Sprintf("%s %2d %s", message.FullName(), field.Number(), field.Name())
			if field.Cardinality() == protoreflect.Repeated {
				fact += " repeated"
			} else if field.HasOptionalKeyword() {
				fact += " optional"
			} else if oneof := field.ContainingOneof(); oneof != nil {
				fact += " in " + string(oneof.Name())
			}
			facts = append(facts, fact+" "+typeOf(field))
		}
	}
	return facts
}

func typeOf(field protoreflect.FieldDescriptor) string {
	switch {
	case field.Message() != nil:
		return string(field.Message().FullName())
	case field.Enum() != nil:
		return string(field.Enum().FullName())
	}
	return field.Kind().String()
}

// each ranges over one of protoreflect's lists.
func each[T any](list interface {
	Len() int
	Get(int) T
}) func(yield func(T) bool) {
	return func(yield func(T) bool) {
		for i := 0; i < list.Len() && yield(list.Get(i)); i++ {
			continue
		}
	}
}
