package envoy

import "syscall"

// childAttributes keep a terminal's Ctrl-C from reaching Envoy before it has been drained, and end
// Envoy if the agent is killed, so that a restarted agent finds its ports free.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
