// Package plugin is fairway-cni. It changes nothing itself: it holds a pod's start until the node
// agent has captured the pod, or until it is certain that the pod is outside the mesh.
package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"

	"github.com/fairway-mesh/fairway/cni/internal/agentapi"
	"github.com/fairway-mesh/fairway/cni/internal/member"
	"github.com/fairway-mesh/fairway/internal/podnet/netns"
)

const (
	addTimeout   = 9 * time.Second                // for the agent and then the API server
	agentTimeout = agentapi.Timeout + time.Second // long enough to hear why the agent gave up
	delTimeout   = 2 * time.Second
)

// Commands returns the plugin's commands, which print their results to out.
func Commands(out io.Writer) skel.CNIFuncs {
	return skel.CNIFuncs{
		Add: func(args *skel.CmdArgs) error {
			c, err := admit(agentapi.Add, args)
			if err == nil {
				_, err = out.Write(c.PrevResult)
			}
			return err
		},
		Check: func(args *skel.CmdArgs) error {
			_, err := admit(agentapi.Check, args)
			return err
		},
		Del: del,
		// The agent collects by pod UID, which a runtime's list of attachments does not have.
		GC: validate,
		// A failure would mark the node's network as down, and so hold the pods that can mend it.
		Status: validate,
	}
}

func validate(args *skel.CmdArgs) error {
	_, err := parse(args)
	return err
}

// admit succeeds if the pod may run.
func admit(verb agentapi.Verb, args *skel.CmdArgs) (*call, error) {
	c, err := parse(args)
	if err != nil {
		return nil, err
	}
	if err := c.readIPs(); err != nil || c.exempt() {
		return c, err
	}
	if c.sandbox.Netns, err = netns.Open(args.Netns); err != nil {
		return nil, types.NewError(types.ErrInvalidNetNS, "cannot open CNI_NETNS", err.Error())
	}
	defer c.sandbox.Netns.Close()

	ctx, cancel := context.WithTimeout(context.Background(), addTimeout)
	defer cancel()
	response, err := c.ask(ctx, verb, agentTimeout)
	switch {
	case err != nil:
		return c, c.admitWithoutAgent(ctx, err)
	case response.Permanent:
		return nil, c.refuse(types.ErrInvalidNetworkConfig, response.Error, nil)
	case response.Error != "":
		return nil, c.refuse(types.ErrTryAgainLater, response.Error, nil)
	}
	return c, nil
}

func (c *call) ask(ctx context.Context, verb agentapi.Verb, timeout time.Duration) (agentapi.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return agentapi.Call(ctx, c.Socket, agentapi.Request{Verb: verb, Sandbox: c.sandbox})
}

func (c *call) admitWithoutAgent(ctx context.Context, agentErr error) error {
	const away = "the node agent (DaemonSet fairway-node) does not answer"
	mode, err := c.modeFromAPIServer(ctx)
	switch {
	case err != nil:
		return c.refuse(types.ErrTryAgainLater, away+", and the API server cannot say whether the pod is in the mesh",
			errors.Join(agentErr, err))
	case mode != member.Outside:
		return c.refuse(types.ErrTryAgainLater, fmt.Sprintf("it is in the mesh (%s), and %s", mode, away), agentErr)
	}
	return nil
}

func (c *call) refuse(code uint, reason string, cause error) error {
	refusal := types.NewError(code, fmt.Sprintf("pod %s/%s: %s", c.sandbox.Namespace, c.sandbox.Name, reason), "")
	if cause != nil {
		refusal.Details = cause.Error()
	}
	return refusal
}

// del lets the agent release a sandbox early. It never fails, or a pod could not terminate after
// Fairway has gone: the rules go with the namespace, and the agent cleans up when the pod is deleted.
func del(args *skel.CmdArgs) error {
	if c, err := parse(args); err == nil && !c.exempt() {
		if c.sandbox.Netns, err = netns.Open(args.Netns); err == nil {
			defer c.sandbox.Netns.Close()
			_, _ = c.ask(context.Background(), agentapi.Del, delTimeout)
		}
	}
	return nil
}
