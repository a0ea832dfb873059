// Command hard finds and reserves cores, GPUs and memory across unlike machines.
// See docs/commands.md, or run "hard help".
package main

import (
	"context"
	"os"

	"github.com/gohard/go-hard/contrib/internal/cli"
)

func main() {
	os.Exit(cli.Main(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
