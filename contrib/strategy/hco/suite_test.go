package hco_test

import (
	"testing"

	"github.com/gohard/go-hard/contrib/strategy/hco"
	"github.com/gohard/go-hard/overlay/strategytest"
)

func TestHCOKeepsTheContract(t *testing.T) {
	t.Parallel()
	strategytest.Run(t, hco.New(hco.Options{}), strategytest.Options{Systems: 10})
}

func TestHCOKeepsTheContractWithoutTheToken(t *testing.T) {
	t.Parallel()
	strategytest.Run(t, hco.New(hco.Options{NoToken: true}), strategytest.Options{Systems: 5})
}

func TestSwordKeepsTheContract(t *testing.T) {
	t.Parallel()
	strategytest.Run(t, hco.Sword(hco.Options{}), strategytest.Options{Systems: 5})
}
