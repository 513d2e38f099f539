package harness

import (
	"net"
	"strconv"
	"syscall"
)

func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

func inNewNetwork(attr *syscall.SysProcAttr) error {
	attr.Cloneflags |= syscall.CLONE_NEWNET
	return nil
}

// claimPort keeps other test processes from choosing a port. Abstract sockets
// have the scope of ports, the network namespace, and go with their process.
func claimPort(port int) (release func(), err error) {
	claim, err := net.Listen("unix", "@fairway-test-port-"+strconv.Itoa(port))
	if err != nil {
		return nil, err
	}
	return func() { _ = claim.Close() }, nil
}
