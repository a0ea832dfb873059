package cli

import (
	"testing"

	"github.com/spf13/cobra"

	"github.com/gohard/go-hard/contrib/leastwaste"
	"github.com/gohard/go-hard/hard"
)

func TestTheRankersFlagsReachTheNode(t *testing.T) {
	var (
		f   rankerFlags
		cmd cobra.Command
		cfg hard.Config
	)
	f.add(&cmd)
	if err := cmd.ParseFlags([]string{"--ranker", "LeastWaste", "--compare", "16"}); err != nil {
		t.Fatal(err)
	}
	err := f.configure(&cfg)
	if _, ok := cfg.Ranker.(*leastwaste.Ranker); err != nil || !ok || cfg.Compare != 16 {
		t.Errorf("the node has a %T among %d hosts: %v", cfg.Ranker, cfg.Compare, err)
	}
}
