package faults_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gohard/go-hard/contrib/sim/faults"
	"github.com/gohard/go-hard/overlay/guided"
)

// A strategy of your own goes where guided does.
func ExampleRun() {
	result, err := faults.Run(context.Background(), 1, faults.Options{Strategy: guided.New()})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("faults struck:", len(result.Faults) > 0)
	fmt.Println("broken promises:", result.Broken)
	fmt.Println(result.Repeat())
	// Output:
	// faults struck: true
	// broken promises: []
	// hard sim faults --strategy guided --seed 1
}
