package cli

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gohard/go-hard/hard"
)

func TestACallIsRepeatedUntilTheTimeout(t *testing.T) {
	const patience, timeout = 5 * time.Second, 18 * time.Second
	silent := fmt.Errorf("n1 %w", hard.ErrSilent)
	alike, lost := errors.New(silent.Error()), errors.Join(silent, hard.ErrLost)
	for name, c := range map[string]struct {
		outcomes []error
		want     error
		took     time.Duration
	}{
		"an owner that comes back":        {[]error{silent, silent, nil}, nil, 3*patience + 2*askAgainAfter},
		"other trouble in the same words": {[]error{alike}, alike, patience},
		"an owner that stays away":        {[]error{silent, silent, silent, silent}, silent, timeout},
		"a lease that is lost":            {[]error{lost}, lost, patience},
		"a role that is too low":          {[]error{hard.ErrForbidden}, hard.ErrForbidden, patience},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			began, calls := time.Now(), 0
			err := insist(ctx, func() error {
				select {
				case <-ctx.Done():
					return ctx.Err()
				case <-time.After(patience):
					calls++
					return c.outcomes[calls-1]
				}
			})
			if took := time.Since(began); !errors.Is(err, c.want) || took != c.took {
				t.Errorf("%s: %v after %v, want %v after %v", name, err, took, c.want, c.took)
			}
		})
	}
}
