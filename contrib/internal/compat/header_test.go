package compat

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/gohard/go-hard/contrib/internal/record"
)

var (
	notDeclarations = regexp.MustCompile(`(?s:/\*.*?\*/)|//.*|#.*|extern "C"|enum *\{|[{}]`)
	parameterName   = regexp.MustCompile(`([ *])\w+([,)])`)
	macro           = regexp.MustCompile(`(?m)^#define \w+.*$`)
)

func TestRecordOfTheCHeader(t *testing.T) {
	header, err := os.ReadFile("../../libhard/hard.h")
	if err != nil {
		t.Fatal(err)
	}
	facts := macro.FindAllString(string(header), -1)
	for declaration := range strings.SplitSeq(notDeclarations.ReplaceAllString(string(header), " "), ";") {
		declaration = strings.Join(strings.Fields(declaration), " ")
		if strings.Contains(declaration, "=") {
			facts = append(facts, strings.Split(declaration, ", ")...)
		} else if declaration != "" {
			facts = append(facts, strings.NewReplacer(" ,", ",", " )", ")").Replace(parameterName.ReplaceAllString(declaration, "$1$2")))
		}
	}
	record.Check(t, "testdata/header.txt", facts)
}
