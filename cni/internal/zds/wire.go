package zds

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fairway-mesh/fairway/internal/ambientapi/zdspb"
	"github.com/fairway-mesh/fairway/internal/podnet/netns"
)

const (
	maxPacketSize = 1024 // ztunnel's own buffer
	// Answers carry no id, so one that came late would pass for the next request's. A ztunnel that
	// takes longer than this loses its connection instead, and gets a new snapshot.
	answerTimeout = 15 * time.Second
)

// A wire is one connection's packets. It always reads, so that it notices a hang-up while idle.
type wire struct {
	conn    *net.UnixConn
	packets chan []byte // closed when reading fails
	readErr error       // set before that
	cancel  context.CancelFunc
}

func newWire(ctx context.Context, conn *net.UnixConn) *wire {
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	w := &wire{conn: conn, packets: make(chan []byte), cancel: cancel}
	go func() {
		defer close(w.packets)
		for {
			packet, stray, err := netns.Receive(conn, make([]byte, maxPacketSize))
			stray.Close()
			if w.readErr = err; err != nil {
				return
			}
			w.packets <- packet
		}
	}()
	return w
}

func (w *wire) close() {
	w.cancel()
	for open := true; open; {
		_, open = <-w.packets
	}
}

func (w *wire) receive(message proto.Message) error {
	select {
	case packet, open := <-w.packets:
		if !open {
			return w.readErr
		}
		return proto.Unmarshal(packet, message)
	case <-time.After(answerTimeout):
		return fmt.Errorf("it was silent for %s", answerTimeout)
	}
}

func (w *wire) awaitHello() error {
	var hello zdspb.ZdsHello
	if err := w.receive(&hello); err != nil {
		return fmt.Errorf("reading its hello: %w", err)
	}
	if hello.GetVersion() != zdspb.Version_V1 {
		return fmt.Errorf("it speaks ZDS version %d, and the agent version 1", hello.GetVersion())
	}
	return nil
}

// exchange sends a request, and returns the error text in its acknowledgement.
func (w *wire) exchange(request *zdspb.WorkloadRequest, ns *netns.Namespace) (refusal string, err error) {
	packet, err := proto.Marshal(request)
	if err != nil {
		return "", err
	}
	_ = w.conn.SetWriteDeadline(time.Now().Add(answerTimeout))
	if err := netns.Send(w.conn, packet, ns); err != nil {
		return "", err
	}
	var response zdspb.WorkloadResponse
	if err := w.receive(&response); err != nil {
		return "", err
	}
	if response.GetAck() == nil {
		return "", errors.New("its answer is not an acknowledgement")
	}
	return response.GetAck().GetError(), nil
}

// idle waits for wake, unless the connection fails first.
func (w *wire) idle(wake <-chan struct{}) error {
	select {
	case <-wake:
		return nil
	case _, open := <-w.packets:
		if !open {
			return w.readErr
		}
		return errors.New("it sent a packet that answers no request")
	}
}
