package tcp

import (
	"crypto/tls"
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/gohard/go-hard/adapters"
	"github.com/gohard/go-hard/adapters/tcp/certs"
)

func TestRefusalIsLoggedAtBothEnds(t *testing.T) {
	ours, theirs := must(certs.NewAuthority("lab", 0)), must(certs.NewAuthority("lab", 0))
	good, low := issue(ours, adapters.Member), issue(ours, adapters.Client)
	for name, c := range map[string]struct {
		caller, listener         Config
		callerLogs, listenerLogs string
	}{
		"caller has no certificate":   {Config{}, good, "caller has no certificate", "caller has no certificate"},
		"listener has no certificate": {good, Config{}, "listener has no certificate", "listener has no certificate"},
		"another cluster":             {issue(theirs, adapters.Member), good, "another cluster's authority", "rejects this end's certificate"},
		"caller's role is too low":    {low, good, "role client, and needs member", "role client, and needs member"},
		"listener's role is too low":  {good, low, "role client, and needs member", "role client, and needs member"},
	} {
		t.Run(name, func(t *testing.T) {
			caller, listener := member(t, c.caller), member(t, c.listener)
			for _, e := range []*end{caller, listener} {
				for len(e.warnings) > 0 { // what Start said does not count
					<-e.warnings
				}
			}
			_ = caller.Send(listener.Addr(), []byte("x"))
			if why := next(t, caller.refusals, "the refusal"); !errors.Is(why, adapters.ErrDenied) {
				t.Errorf("the node is told %v", why)
			}
			caller.logs(c.callerLogs)
			listener.logs(c.listenerLogs)
			if _ = listener.Close(); len(listener.arrivals) > 0 {
				t.Error("the frame arrived")
			}
		})
	}
}

// These callers do not check the listener, so it is the listener's check that is tested.
func TestListenerChecksCertificates(t *testing.T) {
	listener := member(t, issue(must(certs.NewAuthority("lab", 0)), adapters.Member))
	foreign := issue(must(certs.NewAuthority("lab", 0)), adapters.Operator).TLS.TLSConfig().Certificates
	for logged, shown := range map[string][]tls.Certificate{"didn't provide a certificate": nil, "another cluster's authority": foreign} {
		conn := tls.Client(connect(t, listener), &tls.Config{InsecureSkipVerify: true, Certificates: shown})
		_, _ = conn.Write(appendFrame(greeting{version: wireVersion, hello: usualHello}.encode(), []byte("x")))
		hangsUp(t, conn)
		listener.logs(logged)
	}
	if len(listener.arrivals) > 0 {
		t.Error("a frame arrived")
	}
}

func TestHandshakeNamesWhatDiffers(t *testing.T) {
	for want, change := range map[string]func(*adapters.Hello){
		"protocol version is": func(h *adapters.Hello) { h.Protocol++ },
		"cluster is":          func(h *adapters.Hello) { h.Cluster = "" },
		"schema is":           func(h *adapters.Hello) { h.Schema = "other" },
		"strategy is":         func(h *adapters.Hello) { h.Strategy = "hard3" },
	} {
		hello := usualHello
		change(&hello)
		caller, listener := start(t, must(Dial(Config{})), adapters.Client, hello), member(t, Config{})
		_ = caller.Send(listener.Addr(), []byte("x"))
		if why := next(t, caller.refusals, "the refusal"); !errors.Is(why, adapters.ErrMismatch) || strings.Count(why.Error(), " here ") != 1 {
			t.Errorf("the node is told %v", why)
		}
		caller.logs(want)
		listener.logs(want)
	}
}

func TestAnotherWireVersionIsTold(t *testing.T) {
	listener := member(t, Config{})
	conn := connect(t, listener)
	must(conn.Write([]byte(magic + "\x02\x00\x03new")))
	if g := must(readGreeting(conn)); g.version != wireVersion {
		t.Errorf("the answer has version %d", g.version)
	}
	hangsUp(t, conn)
	listener.logs("version is 1 here and 2 at the peer")
}

func TestRolesComeFromCertificates(t *testing.T) {
	a := must(certs.NewAuthority("lab", 0))
	listener := member(t, issue(a, adapters.Member))
	for role := adapters.Client; role <= adapters.Operator; role++ {
		caller := client(t, issue(a, role))
		from := caller.tell(listener.Addr(), listener, "ask")
		if back := listener.tell(from.Addr, caller, "answer"); from.Role != role || back.Role != adapters.Member {
			t.Errorf("a %v arrives as %v, and the member as %v", role, from.Role, back.Role)
		}
	}
}

func TestClientCannotClaimAMembersAddress(t *testing.T) {
	a := must(certs.NewAuthority("lab", 0))
	listener, victim := member(t, issue(a, adapters.Member)), member(t, issue(a, adapters.Member))
	victim.tell(listener.Addr(), listener, "hello")

	config := issue(a, adapters.Client)
	config.Advertise = string(victim.Addr())
	claimant := start(t, must(Listen("127.0.0.1:0", config)), adapters.Client, usualHello)
	if from := claimant.tell(listener.Addr(), listener, "claim"); from.Addr == victim.Addr() || from.Role != adapters.Client {
		t.Errorf("the client arrives as %v", from)
	}
	listener.tell(victim.Addr(), victim, "for the member")
}

func TestReturnAddressNeedsTheSameKey(t *testing.T) {
	a := must(certs.NewAuthority("lab", 0))
	listener, first := member(t, issue(a, adapters.Member)), client(t, issue(a, adapters.Client))
	twin := must(Dial(issue(a, adapters.Client)))
	twin.secret = first.secret
	addr := first.tell(listener.Addr(), listener, "one").Addr
	start(t, twin, adapters.Client, usualHello).tell(listener.Addr(), listener, "two")
	listener.tell(addr, first, "for the first")
}

// Nothing here opens a socket: each address is refused before that, or only judged.
func TestBeyondLoopbackNeedsAChoice(t *testing.T) {
	for _, addr := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		if tr, err := Listen(addr, Config{}); !errors.Is(err, ErrInsecure) {
			t.Errorf("listening at %s: %v", addr, err)
			_ = tr.Close()
		}
	}
	secure := issue(must(certs.NewAuthority("lab", 0)), adapters.Member)
	for addr, loopback := range map[string]bool{
		"127.0.0.1:1": true, "127.9.9.9:1": true, "[::1]:1": true, "[::ffff:127.0.0.1]:1": true,
		"192.0.2.1:1": false, "[2001:db8::1]:1": false, "0.0.0.0:1": false, "nonsense": false,
	} {
		if err := (Config{}).checkDial("tcp", addr, nil); (err == nil) != loopback {
			t.Errorf("plain, to %s: %v", addr, err)
		}
		if err := errors.Join(secure.checkDial("tcp", addr, nil), Config{Insecure: true}.checkDial("tcp", addr, nil)); err != nil {
			t.Errorf("with TLS or Insecure, to %s: %v", addr, err)
		}
	}
	if !netip.MustParseAddrPort(DefaultAddr).Addr().IsLoopback() {
		t.Error("the default address is not loopback")
	}
	secure.Insecure = true
	if _, err := Dial(secure); err == nil {
		t.Error("TLS and Insecure were both accepted")
	}
}
