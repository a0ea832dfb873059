package adapters_test

import (
	"fmt"

	"github.com/gohard/go-hard/adapters"
)

func ExampleHello_Agree() {
	member := adapters.Hello{Protocol: 1, Cluster: "lab", Schema: "standard", Strategy: "guided"}
	fmt.Println(member.Agree(adapters.Hello{Protocol: 1, Cluster: "lab"}))
	fmt.Println(member.Agree(adapters.Hello{Protocol: 1, Cluster: "farm", Strategy: "hard3"}))
	// Output:
	// <nil>
	// the nodes do not agree: cluster is "lab" here and "farm" at the peer; strategy is "guided" here and "hard3" at the peer
}

func ExampleParseRole() {
	fmt.Println(adapters.ParseRole("Member"))
	_, err := adapters.ParseRole("admin")
	fmt.Println(err)
	// Output:
	// member <nil>
	// "admin" is not a role: use client, member or operator
}
