package cli

import (
	"context"
	"sync"
	"sync/atomic"
)

// inOrder does some runs, so many at once, and gives take their results in order, on the
// caller's goroutine. It stops at the first error, and returns once no run is under way.
func inOrder[R any](ctx context.Context, runs, workers int, do func(ctx context.Context, run int) (R, error), take func(run int, result R) error) error {
	type outcome struct {
		result R
		err    error
	}
	outcomes := make([]chan outcome, runs)
	for i := range outcomes {
		outcomes[i] = make(chan outcome, 1)
	}
	ctx, cancel := context.WithCancel(ctx)
	var next atomic.Int64
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	for range workers {
		running.Go(func() {
			for i := int(next.Add(1)) - 1; i < runs; i = int(next.Add(1)) - 1 {
				o := outcome{err: ctx.Err()}
				if o.err == nil {
					o.result, o.err = do(ctx, i)
				}
				outcomes[i] <- o
			}
		})
	}
	for i, ended := range outcomes {
		o := <-ended
		if o.err == nil {
			o.err = take(i, o.result)
		}
		if o.err != nil {
			return o.err
		}
	}
	return nil
}
