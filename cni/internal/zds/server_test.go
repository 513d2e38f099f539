package zds

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"github.com/fairway-mesh/fairway/internal/ambientapi/zdspb"
	"github.com/fairway-mesh/fairway/internal/podnet/netns"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// Packets, spelt out so that the field numbers are tested too.
const (
	hello    = "\x08\x01"
	ack      = "\x0a\x00"
	snapshot = "\x1a\x00"
)

func add(uid string) string  { return "\x0a\x0e\x0a\x01" + uid + "\x12\x09\x0a\x01p\x12\x01n\x1a\x01s" }
func del(uid string) string  { return "\x12\x03\x12\x01" + uid }
func keep(uid string) string { return "\x2a\x03\x0a\x01" + uid }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func workload(t *testing.T, uid string) Workload {
	ns, err := netns.Current()
	must(t, err)
	t.Cleanup(ns.Close)
	return Workload{UID: uid, Name: "p", Namespace: "n", ServiceAccount: "s", Netns: ns}
}

func newServer() *Server { return NewServer(slog.New(slog.DiscardHandler)) }

// A peer is a ztunnel that the test scripts packet by packet.
type peer struct {
	t     *testing.T
	conn  *net.UnixConn
	ended chan error // the server's side
}

func connect(t *testing.T, s *Server) *peer {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	var ends [2]*net.UnixConn
	for i, fd := range fds {
		file := os.NewFile(uintptr(fd), "zds")
		conn, err := net.FileConn(file)
		must(t, errors.Join(err, file.Close()))
		ends[i] = conn.(*net.UnixConn)
	}
	p := &peer{t, ends[0], make(chan error, 1)}
	must(t, p.conn.SetDeadline(time.Now().Add(2*time.Minute)))
	go func() { p.ended <- s.converse(t.Context(), ends[1]); close(p.ended) }()
	t.Cleanup(p.hangUp)
	return p
}

func (p *peer) hangUp() { _ = p.conn.Close(); <-p.ended }

func (p *peer) send(packet string) *peer {
	_, _ = p.conn.Write([]byte(packet)) // the server may have hung up
	return p
}

func (p *peer) expect(want string) *peer {
	p.t.Helper()
	packet, ns, err := netns.Receive(p.conn, make([]byte, maxPacketSize))
	defer ns.Close()
	if string(packet) != want || (ns != nil) != (want[0] == add("")[0]) {
		p.t.Fatalf("got %q with descriptor %v, want %q: %v", packet, ns, want, err)
	}
	return p
}

func (p *peer) accept(packets ...string) *peer {
	p.t.Helper()
	for _, packet := range packets {
		p.expect(packet).send(ack)
	}
	return p
}

func adding(ctx context.Context, s *Server, w Workload) <-chan error {
	result := make(chan error, 1)
	go func() { result <- s.Add(ctx, w) }()
	return result
}

func TestKeepIsSentInSnapshotsOnly(t *testing.T) {
	s := newServer()
	s.Put(&Workload{UID: "a"})
	p := connect(t, s).send(hello).accept(keep("a"), snapshot)
	s.Put(&Workload{UID: "b"})
	s.Remove("a")
	p.accept(del("a"))
	added := adding(t.Context(), s, workload(t, "b"))
	p.accept(add("b"))
	must(t, <-added)
}

func TestAddReportsWhyItFailed(t *testing.T) {
	s := newServer()
	if err := s.Add(t.Context(), workload(t, "a")); !errors.Is(err, ErrNoZtunnel) {
		t.Errorf("with no ztunnel: %v", err)
	}
	p := connect(t, s).send(hello).accept(add("a"), snapshot)

	added := adding(t.Context(), s, workload(t, "a"))
	p.expect(add("a")).send("\x0a\x06\x0a\x04full")
	if err := <-added; err == nil || !strings.Contains(err.Error(), "ztunnel refused: full") {
		t.Errorf("on a refusal: %v", err)
	}

	added = adding(t.Context(), s, workload(t, "a"))
	p.expect(add("a")).hangUp()
	if err := <-added; !errors.Is(err, ErrNoZtunnel) {
		t.Errorf("on a hang-up: %v", err)
	}
}

func TestLateAckIsNotTakenForTheNextRequests(t *testing.T) {
	s := newServer()
	p := connect(t, s).send(hello).accept(snapshot)
	ctx, giveUp := context.WithCancel(t.Context())
	first := adding(ctx, s, workload(t, "a"))
	p.expect(add("a"))
	giveUp()
	if err := <-first; !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	second := adding(t.Context(), s, workload(t, "b"))
	p.send(ack).expect(add("b")).send("\x0a\x04\x0a\x02no")
	if err := <-second; err == nil {
		t.Error("the first pod's acknowledgement passed for the second's")
	}
}

func TestPodDeletedDuringTheSnapshot(t *testing.T) {
	s, w := newServer(), workload(t, "a")
	s.Put(&w)
	p := connect(t, s).send(hello).expect(add("a"))
	s.Remove("a") // while the server waits for the answer
	w.Netns.Close()
	p.send(ack).accept(del("a"), snapshot)
}

func TestOldZtunnelThatStopsReadingDelaysNobody(t *testing.T) {
	s := newServer()
	s.Put(new(workload(t, "a")))
	old := connect(t, s).send(hello).accept(add("a"), snapshot)
	young := connect(t, s).send(hello).accept(add("a"), snapshot)
	s.Remove("a")
	old.expect(del("a"))
	young.accept(del("a"))
	added := adding(t.Context(), s, workload(t, "b"))
	young.accept(add("b"))
	must(t, <-added)

	// Its disconnect, coming after the young one's connect, takes only itself away.
	old.hangUp()
	added = adding(t.Context(), s, workload(t, "c"))
	young.accept(add("c"))
	must(t, <-added)
}

func TestOldZtunnelCatchesUpIfTheNewOneDies(t *testing.T) {
	s := newServer()
	old := connect(t, s).send(hello).accept(snapshot)
	young := connect(t, s).send(hello).accept(snapshot)
	added := adding(t.Context(), s, workload(t, "a"))
	young.accept(add("a"))
	must(t, <-added)
	young.hangUp()
	old.accept(add("a"))
}

func TestBrokenPeerIsDropped(t *testing.T) {
	for want, script := range map[string]func(*peer){
		"version 2":              func(p *peer) { p.send("\x08\x02") },
		"1024 bytes at most":     func(p *peer) { p.send(strings.Repeat(hello, 513)) },
		"not an acknowledgement": func(p *peer) { p.send(hello).expect(snapshot).send("\x10\x01") },
		"answers no request":     func(p *peer) { p.send(hello).accept(snapshot).send(ack) },
	} {
		s := newServer()
		p := connect(t, s)
		script(p)
		if err := <-p.ended; !strings.Contains(err.Error(), want) || s.Connections() != 0 {
			t.Errorf("got %v with %d connections, want %q", err, s.Connections(), want)
		}
	}
}

func FuzzPackets(f *testing.F) {
	f.Add(hello, ack)
	f.Add(hello, "\x0a\xff\xff\xff\xff\x0f")
	f.Add("\xff", "\x0a\x03\x0a\x01\x80")
	f.Fuzz(func(t *testing.T, first, answer string) {
		s := newServer()
		s.Put(&Workload{UID: "a"})
		p := connect(t, s).send(first).send(answer)
		must(t, p.conn.CloseWrite())
		received, _ := io.ReadAll(p.conn)
		if <-p.ended; s.Connections() != 0 {
			t.Error("the session outlived its connection")
		}
		var response zdspb.WorkloadResponse
		acknowledged := proto.Unmarshal([]byte(answer), &response) == nil && response.GetAck() != nil
		if strings.Contains(string(received), snapshot) && !acknowledged {
			t.Errorf("%q passed for an acknowledgement", answer)
		}
	})
}
