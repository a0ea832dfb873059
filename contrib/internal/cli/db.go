package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/gohard/go-hard/store"
	"github.com/gohard/go-hard/store/bolt"
)

// standardStream stands for standard input or output, in place of a file.
const standardStream = "-"

func dbCommand(a *app) *cobra.Command {
	var data string
	cmd := &cobra.Command{
		Use:   "db",
		Short: "Check, export or import a stopped node's state",
		Long:  "Check, export or import the state of a node, which must be stopped.",
	}
	cmd.PersistentFlags().StringVar(&data, "data", "", "the node's `DIR`, as given to 'hard serve' (default: this machine's node's)")
	sub := func(use, short string, args cobra.PositionalArgs, do func(dir string, args []string) error) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := dataFolder(cmd, data)
			if err != nil {
				return err
			}
			return do(dir, args)
		}}
	}
	check := sub("check [DIR]", "Count the records and look for damage, changing nothing", takes(0, 1, "one folder"), func(dir string, args []string) error {
		if len(args) > 0 {
			dir = args[0]
		}
		report, err := bolt.Check(dir)
		return a.printStore(dir, report, err)
	})
	export := sub("export [FILE]", "Write the intact records to a new file, or to standard output", takes(0, 1, "one file (the folder goes after --data)"), a.exportStore)
	restore := sub("import [FILE]", "Make a new store from an export, in a file or on standard input", takes(0, 1, "one file (the folder goes after --data)"), a.importStore)
	return withSubcommands(cmd, check, export, restore)
}

// dataFolder returns the folder given, or the one that serve would use.
func dataFolder(cmd *cobra.Command, given string) (string, error) {
	if given != "" || cmd.Name() == "check" && cmd.Flags().NArg() > 0 {
		return given, nil
	}
	inv, _, err := new(inventoryFlags).load(cmd.Context())
	if err != nil {
		return "", err
	}
	return stateFolder(inv.Hosts[0].Name)
}

func (a *app) exportStore(dir string, args []string) error {
	if len(args) == 0 || args[0] == standardStream {
		if f, ok := a.stdout.(*os.File); a.json || ok && term.IsTerminal(int(f.Fd())) {
			return usagef("name a file for the export, which is not text")
		}
		_, err := bolt.Export(dir, a.stdout)
		return storeError(dir, err)
	}
	f, err := os.OpenFile(args[0], os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return usageError{err: err}
	}
	report, err := bolt.Export(dir, f)
	if unsaved := errors.Join(f.Sync(), f.Close()); unsaved != nil && (err == nil || errors.Is(err, store.ErrDamaged)) {
		err = unsaved
	}
	if err != nil && !errors.Is(err, store.ErrDamaged) {
		os.Remove(args[0])
	}
	return a.printStore(dir, report, err)
}

func (a *app) importStore(dir string, args []string) error {
	from := a.stdin
	if len(args) > 0 && args[0] != standardStream {
		f, err := os.Open(args[0])
		if err != nil {
			return usageError{err: err}
		}
		defer f.Close()
		from = f
	} else if f, ok := from.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		return usagef("name the file to import")
	}
	report, err := bolt.Import(dir, from)
	if err == nil {
		a.notef("leases may have been granted since the export, so the node will start in quarantine")
	}
	return a.printStore(dir, report, err)
}

func storeError(dir string, err error) error {
	switch {
	case errors.Is(err, store.ErrLocked):
		return fmt.Errorf("%w; stop its node first", err)
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return usagef("%s has no node's state; give the node's folder with --data", dir)
	case errors.Is(err, fs.ErrExist):
		return usagef("%s has a node's state already; move it away, or choose another folder with --data", dir)
	case errors.Is(err, bolt.ErrBadExport):
		return usageError{err: err}
	}
	return err
}

// printStore prints a report, if the error leaves one, and returns the error.
func (a *app) printStore(dir string, report bolt.Report, err error) error {
	if err != nil && !errors.Is(err, store.ErrDamaged) {
		return storeError(dir, err)
	}
	result := struct {
		failure
		Dir string `json:"dir"`
		bolt.Report
	}{failure{Status: statuses[exitDone]}, dir, report}
	state := "intact"
	if err != nil {
		result.failure, state = failureOf(err), "left"
	}
	return errors.Join(err, a.print(result, func(w io.Writer) {
		fmt.Fprintf(w, "%s: format %d, %s, %s %s\n", plain(dir), report.Format, size(report.FileBytes), counted(report.Records, "record"), state)
		var rows [][]string
		for _, t := range report.Tables {
			rows = append(rows, []string{"  " + string(t.Table), strconv.Itoa(t.Records), size(t.Bytes)})
		}
		if writeTable(w, rows); report.Flaw != "" {
			fmt.Fprintf(w, "the node will rebuild the file when it starts: %s\n", plain(report.Flaw))
		}
	}))
}
