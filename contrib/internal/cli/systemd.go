package cli

import (
	"net"
	"os"
	"time"
)

// notifySystemd tells the service manager how the node stands, as sd_notify(3) does, if
// one started it. Nothing depends on the message's arriving.
func notifySystemd(state string) {
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return
	}
	conn, err := net.Dial("unixgram", socket)
	if err != nil {
		return
	}
	defer conn.Close()
	_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = conn.Write([]byte(state))
}
