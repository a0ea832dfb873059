package strategytest_test

import (
	"testing"

	"github.com/gohard/go-hard/overlay/guided"
	"github.com/gohard/go-hard/overlay/strategytest"
)

func TestGuided(t *testing.T) {
	strategytest.Run(t, guided.New(), strategytest.Options{Complete: true})
}
