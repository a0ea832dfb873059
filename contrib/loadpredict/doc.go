// Package loadpredict ranks hosts by the load that they would have after a placement, as in
// Norouzi and Jannesari, "Resource and application-aware resource discovery in computing
// environments" (2015).
//
// A [Predictor] is a query.Ranker. It prefers the lowest predicted load, and refuses a host
// whose prediction passes a threshold. Its [Model] is a least-squares fit of the load after a
// placement to the required load, the current load, the queue and the clock. Until there are
// samples enough for one, it adds current and required load, and says so.
package loadpredict
