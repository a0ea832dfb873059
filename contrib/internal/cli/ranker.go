package cli

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/gohard/go-hard/contrib/leastwaste"
	"github.com/gohard/go-hard/contrib/loadpredict"
	"github.com/gohard/go-hard/contrib/probe/sysfs"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/query"
)

var rankerNames = []string{"pack", "spread", "nearest", "idle", "leastwaste", "loadpredict"}

// plainRankers makes those that need no settings.
var plainRankers = map[string]func() query.Ranker{
	"":           func() query.Ranker { return nil },
	"pack":       func() query.Ranker { return query.Pack{} },
	"spread":     func() query.Ranker { return query.Spread{} },
	"nearest":    func() query.Ranker { return query.Nearest{} },
	"idle":       func() query.Ranker { return query.Idle{} },
	"leastwaste": func() query.Ranker { return &leastwaste.Ranker{} },
}

// A compareFlag bounds the hosts that a request's preferences, or a ranker, choose among.
type compareFlag struct{ intFlag }

func (f *compareFlag) add(cmd *cobra.Command) {
	cmd.Flags().Var(f, "compare", "let a preference or a ranker choose among about this many hosts (default: the node's --compare, else all that could serve)")
}

func (f *compareFlag) Set(text string) error {
	err := f.intFlag.Set(text)
	if err == nil && f.intFlag < 0 {
		return errors.New("expected a number of hosts, or 0 for the default")
	}
	return err
}

func (f *compareFlag) option() hard.Option { return hard.Compare(int(f.intFlag)) }

// rankerFlags choose among the hosts that could serve a request made through a node.
type rankerFlags struct {
	name      string
	threshold float64
	compare   compareFlag
	predictor *loadpredict.Predictor
}

func (f *rankerFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.name, "ranker", "", "choose among the hosts that could serve a request made through this node, by `NAME`: "+strings.Join(rankerNames, ", "))
	cmd.Flags().Float64Var(&f.threshold, "max-load", loadpredict.DefaultThreshold, "the predicted `LOAD` past which loadpredict refuses a host")
	cmd.Flags().Var(&f.compare, "compare", "choose among about this many hosts for a request that gives no --compare (default: all that could serve)")
	completeFlag(cmd, "ranker", rankerNames...)
}

// configure sets how the node chooses. The config has its folder and its logger by now.
func (f *rankerFlags) configure(cfg *hard.Config) (err error) {
	cfg.Compare = int(f.compare.intFlag)
	cfg.Ranker, err = f.open(*cfg)
	return err
}

func (f *rankerFlags) open(cfg hard.Config) (_ query.Ranker, err error) {
	name := strings.ToLower(f.name)
	if name != "loadpredict" {
		newRanker, ok := plainRankers[name]
		switch {
		case !ok:
			return nil, usagef("there is no ranker %q; choose from %s", f.name, strings.Join(rankerNames, ", "))
		case f.threshold != loadpredict.DefaultThreshold:
			return nil, usagef("--max-load needs --ranker loadpredict")
		}
		return newRanker(), nil
	}
	if !(f.threshold > 0) {
		return nil, usagef("--max-load must be above 0, where 1 is every core busy")
	}
	f.predictor, err = loadpredict.Open(loadpredict.Config{Threshold: f.threshold, File: filepath.Join(cfg.Dir, "load.json"), Logger: cfg.Logger})
	return f.predictor, err
}

// learn has the predictor, if there is one, watch the host that a probe describes. It returns
// what stops that, and saves what was learnt.
func (f *rankerFlags) learn(ctx context.Context, node *hard.Node, probe hard.Probe, log *slog.Logger) (stop func()) {
	if f.predictor == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	if p, ok := probe.(*sysfs.Prober); ok {
		watching.Go(func() {
			if err := f.predictor.Watch(ctx, node, &sysfs.Prober{Root: p.Root, Name: p.Name, Adjust: p.Adjust}); err != nil && ctx.Err() == nil {
				log.Warn("not learning from this host's load", "error", err)
			}
		})
	}
	return func() {
		cancel()
		watching.Wait()
		if err := f.predictor.Save(); err != nil {
			log.Warn("could not save what load prediction has learnt", "error", err)
		}
	}
}
