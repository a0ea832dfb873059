package tcp

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gohard/go-hard/adapters"
)

const (
	readBuffer    = 8 << 10
	writeBatch    = 64 << 10
	frameOverhead = 64 // what a queued frame is charged besides its bytes

	// A frame that follows a write this closely, with no answer between them,
	// is taken as part of a burst, where batching beats writing at once.
	burstGap = 20 * time.Microsecond
)

var errRetired = errors.New("the connection takes no more frames")

// A link is one connection and its queue. One goroutine opens it and then
// reads; a second runs only while there is a backlog to write.
//
// It ends gently where it can: each side sends what it has queued, closes its
// half, and reads on until the other has done so, so that no frame is lost.
type link struct {
	t       *Transport
	dialled adapters.Addr   // empty if it was accepted
	peer    adapters.Sender // like opened, set once, under t.mu
	opened  time.Duration

	ctx    context.Context // done once aborted
	cancel context.CancelCauseFunc
	shut   chan struct{} // closed when the sending half is
	used   atomic.Int64  // when a frame last came or went
	wrote  atomic.Int64  // when the last direct write ended, or 0 if answered since

	mu       sync.Mutex
	socket   *socket
	stream   net.Conn // the socket, or TLS over it; nil until the handshake is done
	queue    [][]byte
	queued   int
	scratch  []byte
	flushing bool // only the flusher may write, and it stays set after the last write
	retired  bool
	timer    *time.Timer
}

func newLink(t *Transport) *link {
	l := &link{t: t, shut: make(chan struct{})}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	l.used.Store(int64(t.now()))
	return l
}

func (l *link) attach(conn *net.TCPConn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.socket = newSocket(conn, l.t.config.Timeout)
	if l.ctx.Err() != nil {
		_ = conn.Close()
	}
}

func (l *link) usable() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.retired
}

func (l *link) send(frame []byte) error {
	now := l.t.now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.retired {
		return errRetired
	}
	l.used.Store(int64(now))
	if l.stream == nil || l.flushing || len(frame) >= compressFrom || now-time.Duration(l.wrote.Load()) < burstGap {
		return l.enqueue(frame)
	}
	l.scratch = appendFrame(l.scratch[:0], frame)
	if _, err := l.stream.Write(l.scratch); err != nil {
		// The reader finds out too, after it has taken what had arrived.
		l.retired = true
		l.wake()
		return errRetired
	}
	l.wrote.Store(int64(l.t.now()))
	if l.socket.behind() {
		l.wake()
	}
	return nil
}

// enqueue needs l.mu.
func (l *link) enqueue(frame []byte) error {
	size := len(frame) + frameOverhead
	if l.queued > 0 && l.queued+size > l.t.config.QueueBytes {
		return adapters.ErrFull
	}
	l.queue, l.queued = append(l.queue, frame), l.queued+size
	l.wake()
	return nil
}

// wake starts the flusher. It needs l.mu.
func (l *link) wake() {
	if l.stream != nil && !l.flushing && l.ctx.Err() == nil {
		l.flushing = true
		l.t.running.Go(l.flush)
	}
}

var batches = sync.Pool{New: func() any { return new([]byte) }}

func (l *link) flush() {
	batch := batches.Get().(*[]byte)
	defer batches.Put(batch)
	for {
		if err := l.socket.drain(); err != nil {
			l.abort(err)
			return
		}
		frames, last := l.take()
		if last {
			_ = l.socket.CloseWrite() // a failure shows at the reader
			close(l.shut)
		}
		if len(frames) == 0 {
			return
		}
		*batch = (*batch)[:0]
		for _, frame := range frames {
			*batch = appendFrame(*batch, frame)
		}
		clear(frames)
		if _, err := l.stream.Write(*batch); err != nil {
			l.abort(err)
			return
		}
	}
}

// take returns the next batch. If there is none, the flusher must stop, and
// last says whether for good.
func (l *link) take() (frames [][]byte, last bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) == 0 {
		l.queue, l.flushing = nil, l.retired
		return nil, l.retired
	}
	n := 0
	for size := 0; n < len(l.queue) && size < writeBatch; n++ {
		size += frameHeader + len(l.queue[n])
		l.queued -= len(l.queue[n]) + frameOverhead
	}
	frames, l.queue = l.queue[:n:n], l.queue[n:]
	return frames, false
}

// yieldTo hands the queue of a link that has not connected yet to one that the
// peer has opened meanwhile. The caller holds t.mu, so no other call can hold
// the two locks in the other order.
func (l *link) yieldTo(heir *link) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Once connected it may be the link that the peer chooses, so it stays.
	if l.stream != nil {
		return
	}
	heir.mu.Lock()
	defer heir.mu.Unlock()
	for _, frame := range l.queue {
		_ = heir.enqueue(frame) // as any send, it may be dropped
	}
	l.queue, l.queued = nil, 0
	if l.socket == nil {
		l.retired = true
		l.cancel(nil)
	}
}

// serve delivers frames until the connection ends.
func (l *link) serve(stream net.Conn, peer adapters.Sender) {
	l.socket.open()
	l.t.establish(l, peer)
	l.mu.Lock()
	l.stream, l.timer = stream, time.AfterFunc(l.t.config.IdleTimeout, l.checkIdle)
	if len(l.queue) > 0 || l.retired {
		l.wake()
	}
	l.mu.Unlock()

	err := l.read(bufio.NewReaderSize(stream, readBuffer), peer)
	if errors.Is(err, io.EOF) {
		err = nil
		l.retire()
		select {
		case <-l.shut:
		case <-l.ctx.Done():
		}
	}
	l.abort(err)
	if err = context.Cause(l.ctx); !errors.Is(err, context.Canceled) {
		l.t.log.dropped(string(peer.Addr), err)
	}
}

// read returns io.EOF only between frames.
func (l *link) read(r *bufio.Reader, peer adapters.Sender) error {
	for {
		if r.Buffered() == 0 {
			if _, err := r.Peek(1); err != nil {
				return err
			}
			l.used.Store(int64(l.t.now()))
			l.wrote.Store(0)
		}
		// Most frames have arrived whole, and need no deadline.
		partial := !frameBuffered(r)
		if partial {
			_ = l.socket.SetReadDeadline(time.Now().Add(l.t.config.Timeout))
			l.used.Store(int64(l.t.now()))
		}
		frame, err := readFrame(r)
		if err != nil {
			return err
		}
		if partial {
			_ = l.socket.SetReadDeadline(time.Time{})
		}
		if node := &l.t.node; node.Handle != nil && r.Buffered() == 0 {
			node.Handle(peer, frame)
		} else {
			node.Receive(peer, frame)
		}
	}
}

func (l *link) checkIdle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	left := time.Duration(l.used.Load()) + l.t.config.IdleTimeout - l.t.now()
	switch {
	case l.ctx.Err() != nil:
	case left > 0:
		l.timer.Reset(left)
	default:
		// Even if it is closing already, its last frames get their time to pass.
		l.retired = true
		l.wake()
		l.timer = time.AfterFunc(l.t.config.Timeout, func() { l.abort(nil) })
	}
}

// retire refuses further frames, and closes the sending half after the queued ones.
func (l *link) retire() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.retired = true
	l.wake()
}

// abort ends the link at once. A cause other than nil is logged.
func (l *link) abort(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cancel(cause)
	l.retired, l.queue, l.queued = true, nil, 0
	if l.timer != nil {
		l.timer.Stop()
	}
	if l.socket != nil {
		_ = l.socket.Close()
	}
}
