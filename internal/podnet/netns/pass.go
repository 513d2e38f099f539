package netns

import (
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// Send writes a message to a Unix socket, along with the descriptor of ns unless that is nil.
func Send(conn *net.UnixConn, message []byte, ns *Namespace) error {
	if ns == nil {
		_, err := conn.Write(message)
		return err
	}
	return ns.WithFD(func(fd int) error {
		n, _, err := conn.WriteMsgUnix(message, unix.UnixRights(fd), nil)
		if err == nil && n < len(message) {
			_, err = conn.Write(message[n:])
		}
		return err
	})
}

// Receive reads from a Unix socket, and returns the namespace that came along, if one did. A packet
// that does not fit the buffer is an error, and so is any other descriptor.
func Receive(conn *net.UnixConn, buffer []byte) (message []byte, ns *Namespace, err error) {
	control := make([]byte, unix.CmsgSpace(4))
	n, controlLength, flags, _, err := conn.ReadMsgUnix(buffer, control)
	if err != nil {
		return nil, nil, err
	}
	var fds []int
	if parsed, _ := unix.ParseSocketControlMessage(control[:controlLength]); len(parsed) > 0 {
		fds, _ = unix.ParseUnixRights(&parsed[0])
	}
	switch {
	case flags&unix.MSG_TRUNC != 0:
		err = fmt.Errorf("a packet may have %d bytes at most", len(buffer))
	case flags&unix.MSG_CTRUNC != 0 || len(fds) > 1:
		err = errors.New("a message may carry one descriptor at most")
	case len(fds) == 1:
		ns, err = FromFile(os.NewFile(uintptr(fds[0]), "the descriptor received"))
		return buffer[:n], ns, err
	}
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
	return buffer[:n], nil, err
}
