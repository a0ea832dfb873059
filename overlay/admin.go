package overlay

// This file is what an operator can ask of a cluster.

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// maxCommands bounds the surveys and such that a member has under way.
const maxCommands = 64

// command has this node, or a client's member, carry out a command.
func (m *Machine) command(now Time, c *wire.Command, done func(Call, letter)) Call {
	m.advance(now)
	call := Call(m.newID())
	m.viaMember(func() *wire.Frame { return &wire.Frame{Body: &wire.Frame_Command{Command: c}} }, func(l letter, err error) {
		if err != nil {
			m.finish(Result{Call: call, Err: err})
		} else {
			done(call, l)
		}
	})
	return call
}

// Status asks every member how it stands. Its Result has the Status.
func (m *Machine) Status(now Time) Call { return m.askStatus(now, wire.Command_VERB_STATUS) }

// Leases is Status, with every lease and booking listed too.
func (m *Machine) Leases(now Time) Call { return m.askStatus(now, wire.Command_VERB_LEASES) }

// LocalStatus is Status, of this node or a client's member alone.
func (m *Machine) LocalStatus(now Time) Call { return m.askStatus(now, wire.Command_VERB_SELF) }

func (m *Machine) askStatus(now Time, verb wire.Command_Verb) Call {
	return m.command(now, &wire.Command{Verb: verb}, func(call Call, l letter) { m.finish(Result{Call: call, Status: statusOf(l.GetSurvey())}) })
}

// Queries lists the pending and recent requests of this node, or of a client's member, newest
// first. Its Result has the Queries.
func (m *Machine) Queries(now Time) Call {
	return m.command(now, &wire.Command{Verb: wire.Command_VERB_QUERIES}, func(call Call, l letter) {
		result := Result{Call: call}
		for _, w := range l.GetHistory().GetQueries() {
			result.Queries = append(result.Queries, queryRecordOf(w))
		}
		m.finish(result)
	})
}

// Forget takes a silent host off the rosters, for good.
func (m *Machine) Forget(now Time, host string) Call {
	return m.command(now, &wire.Command{Verb: wire.Command_VERB_FORGET, Host: host}, func(call Call, _ letter) { m.finish(Result{Call: call}) })
}

func (m *Machine) onCommand(l letter, c *wire.Command) {
	if c.GetVerb() == wire.Command_VERB_QUERIES {
		m.reply(l, &wire.Frame{Body: &wire.Frame_History{History: m.queries()}})
		return
	}
	switch {
	case c.GetVerb() == wire.Command_VERB_SELF:
		m.reply(l, &wire.Frame{Body: &wire.Frame_Survey{Survey: &wire.Survey{Nodes: []*wire.NodeReport{m.report(false)}}}})
		return
	case m.departure != nil:
		m.replyDeparted(l)
		return
	case slices.Contains(m.commands, l.Call):
		m.replyMain(l, scope{}, &wire.MainReply{})
		return
	case m.standing != joined:
		return // it will be asked again
	case len(m.commands) >= maxCommands:
		m.replyDone(l, errOverloaded)
		return
	}
	m.commands = append(m.commands, l.Call)
	over := func() { m.commands = slices.DeleteFunc(m.commands, func(call uint64) bool { return call == l.Call }) }
	if c.GetVerb() == wire.Command_VERB_FORGET {
		m.forget(c.Host, func(err error) {
			over()
			m.replyDone(l, err)
		})
		return
	}
	m.survey(c.GetVerb() == wire.Command_VERB_LEASES, func(s *wire.Survey) {
		over()
		m.reply(l, &wire.Frame{Body: &wire.Frame_Survey{Survey: s}})
	})
}

func (m *Machine) forget(host string, done func(error)) {
	m.locate(host, func(found []listing, err error) {
		if errors.Is(err, ErrNotFound) {
			m.forgetGroup(host, err, done)
			return
		}
		all := gathering(done)
		for _, l := range found {
			end := all.add()
			m.run(&errand{
				to: peerAt(l.Contact), frame: m.greeting, patience: challengePatience,
				answered: func(letter) bool {
					end(fmt.Errorf("node %q is alive at %s: stop it first, or drain it instead", l.Name, l.Addr))
					return true
				},
				failed: func() { m.strike(l, end) },
			})
		}
		all.end(err)
	})
}

// Drain stops a host from granting anything new, until Undrain. Its leases stay. An
// empty name means this node.
func (m *Machine) Drain(now Time, host, reason string) Call {
	return m.drain(now, host, &wire.Drain{Reason: reason})
}

// Undrain lets a host grant again.
func (m *Machine) Undrain(now Time, host string) Call {
	return m.drain(now, host, &wire.Drain{Verb: wire.Drain_VERB_UNDRAIN})
}

// Override is Undrain that also ends a quarantine, after which only fences protect against
// the leases that the host has forgotten.
func (m *Machine) Override(now Time, host string) Call {
	return m.drain(now, host, &wire.Drain{Verb: wire.Drain_VERB_OVERRIDE})
}

func (m *Machine) drain(now Time, host string, msg *wire.Drain) Call {
	m.advance(now)
	call := Call(m.newID())
	all := gathering(func(err error) { m.finish(Result{Call: call, Err: err}) })
	frame := func() *wire.Frame { return &wire.Frame{Body: &wire.Frame_Drain{Drain: msg}} }
	switch err := checkText("the reason", msg.Reason); {
	case err != nil:
		all.end(&codec.InputError{Message: err.Error()})
	case host == "" && m.cfg.Client:
		all.end(&codec.InputError{Message: "a client must name the host"})
	case host == "":
		m.order(m.self(), ownerPatience, frame, all.end)
	default:
		m.locate(host, func(found []listing, err error) {
			for _, l := range found {
				m.order(peerAt(l.Contact), ownerPatience, frame, all.add())
			}
			all.end(err)
		})
	}
	return call
}

func (m *Machine) onDrain(l letter, d *wire.Drain) {
	m.whenDurable(m.ledger.Drain(l.Call, d), func() { m.replyDone(l, nil) })
}

// Revoke ends a lease at once, without its handle. Its holder learns of that only at
// its next renewal, so until then only the fence protects the next holder.
func (m *Machine) Revoke(now Time, id LeaseID) Call {
	return m.command(now, &wire.Command{Verb: wire.Command_VERB_LEASES}, func(call Call, l letter) {
		all := gathering(func(err error) { m.finish(Result{Call: call, Err: err}) })
		frame := func() *wire.Frame { return &wire.Frame{Body: &wire.Frame_Revoke{Revoke: &wire.Revoke{Lease: id[:]}}} }
		err := fmt.Errorf("lease %v was %w", id, ErrNotFound)
		for _, r := range l.GetSurvey().GetNodes() {
			if slices.ContainsFunc(r.Leases, func(l *wire.LeaseReport) bool { return leaseIDOf(l.Id) == id }) {
				err = nil
				m.order(peerOf(r.Node), ownerPatience, frame, all.add())
			}
		}
		if silent := l.GetSurvey().GetSilent(); err != nil && len(silent) > 0 {
			err = errors.Join(err, fmt.Errorf("%v %w", silent, ErrSilent))
		}
		all.end(err)
	})
}

func (m *Machine) onRevoke(l letter, r *wire.Revoke) {
	m.whenDurable(m.ledger.Revoke(r.GetLease()), func() { m.replyDone(l, nil) })
}
