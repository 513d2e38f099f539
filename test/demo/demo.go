package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"
)

const (
	host        = "greeter.shop.svc.cluster.local"
	entryFile   = "entry.yaml"
	serviceFile = "service.yaml"
	// The names of the two backends.
	onVM, inPod = "the VM", "the pod"

	patience = 2 * time.Minute
)

// A demo tells the story. The stage runs its programs.
type demo struct {
	fairway, envoy, examples string
	out                      io.Writer
}

func (d demo) run(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	s := &stage{demo: d}
	defer func() { err = s.close(err) }()
	if err := s.open(ctx); err != nil {
		return err
	}
	d.say("Fairway is serving a copy of examples/. Its clients call %s.", host)
	if d.envoy == "" {
		d.say("(With Envoy on PATH or in $ENVOY, they would go through that too.)")
	}

	add := func() error { return s.copyExample(serviceFile) }
	remove := func() error { return s.removeExample(serviceFile) }
	previous := ""
	for i, step := range []struct {
		story   string
		change  func() error
		backend string
		then    func(context.Context) error
	}{
		{"A ServiceEntry gives the name to a VM.", nil, onVM, nil},
		{"A Kubernetes Service of that name appears. It wins, and Fairway reports the loser.", add, inPod, s.showConflict},
		{"The Service is deleted. The entry gets the name back.", remove, onVM, nil},
		{"The Service returns. Why do requests go where they go?", add, inPod, s.showExplanation},
	} {
		d.say("\n%d. %s", i+1, step.story)
		if step.change != nil {
			if err := step.change(); err != nil {
				return err
			}
		}
		if err := d.follow(ctx, s.clients, previous, step.backend); err != nil {
			return err
		}
		if step.then != nil {
			if err := step.then(ctx); err != nil {
				return err
			}
		}
		previous = step.backend
	}
	return nil
}

// follow has all clients make requests across a change, and says where they ended up.
func (d demo) follow(ctx context.Context, clients []client, from, to string) error {
	outcomes := make([]chan error, len(clients))
	for i, c := range clients {
		outcomes[i] = make(chan error, 1)
		go func() { outcomes[i] <- c.follow(ctx, from, to) }()
	}
	for i, c := range clients {
		if err := <-outcomes[i]; err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		d.say("   %-16s %d of %[2]d requests reached %s", c.name, requests, to)
	}
	return nil
}

func (d demo) say(format string, args ...any) { fmt.Fprintf(d.out, format+"\n", args...) }

func (d demo) quote(text string) {
	d.say("")
	for line := range strings.Lines(text) {
		d.say("%s", strings.TrimRight("   "+line, " \n"))
	}
}
