package atlas

import (
	"testing"
	"time"
)

// A strike or a farewell may be late, and reach any members but the one that it names.
func TestAnyMemberThatIsRemovedByMistakeComesBack(t *testing.T) {
	seeds(t, 72, func(t *testing.T, seed uint64) {
		n := newNet(t, seed, 2+int(seed/2%9))
		for _, nd := range n.nodes {
			if seed%2 == 0 {
				nd.cfg.Edition = nil
			}
		}
		n.run(5*time.Second + time.Duration(n.rand.IntN(1000))*time.Millisecond)
		victim := n.nodes[n.rand.IntN(len(n.nodes))]
		version, odds := n.rand.Uint64N(uint64(4*n.now)), 1+n.rand.IntN(4)
		for _, nd := range n.nodes {
			if nd != victim && n.rand.IntN(odds) == 0 {
				nd.Remove(n.now, victim.self.Key, version)
				n.step(nd)
				n.run(time.Duration(n.rand.IntN(2)*n.rand.IntN(1000)) * time.Millisecond)
			}
		}
		n.run(15 * time.Second)
		n.check("after the removal")
	})
}

func TestALateFrameOfAnEarlierRunDoesNotVoidTheFarewellOfThePresentOne(t *testing.T) {
	n := newNet(t, 0, 2)
	n.run(5 * time.Second)
	root, child := n.nodes[0], n.nodes[1]
	if root.parent != nil {
		root, child = child, root
	}
	late := child.newReport()
	late.Author, late.Quiet = child.author+1, true
	root.OnReport(n.now, child.self.Name, child.self.Addr, late)
	n.run(5 * time.Second)
	if root.Returned(n.now, child.self.Key, child.author) || !root.Returned(n.now, child.self.Key, late.Author) {
		t.Error("the run that still reports is taken for the earlier one")
	}
}
