//go:build !linux

package harness

import (
	"errors"
	"syscall"
)

func dieWithParent(*syscall.SysProcAttr) {}

func inNewNetwork(*syscall.SysProcAttr) error { return errors.ErrUnsupported }

func claimPort(int) (release func(), err error) { return func() {}, nil }
