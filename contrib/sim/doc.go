// Package sim runs whole clusters in virtual time. It drives the product's own state
// machine, [overlay.Machine], through its real frames, and a seed replays a run exactly.
//
// There are two ways in. [Run] takes a [Scenario], which is hosts, a network and a
// list of jobs, and measures a strategy on it beside the [Floor]. Below that, a
// [World] lets a script add nodes, ask, pause, crash and restart them, bend their
// clocks and see every frame, while a [Checker] watches for broken promises.
//
// A world and all that is in it belong to one goroutine. Worlds share nothing, so
// several may run at once.
package sim
