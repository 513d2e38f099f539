// Testapp is the application in the pods of end-to-end tests.
//
//	testapp serve NAME PROTOCOL=ADDRESS...   run echo backends; the protocol "metrics" is a page for Prometheus
//	testapp call REQUEST                     make an echo.Request, given as JSON, and print the echo.Reply
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "testapp:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	switch {
	case len(args) > 2 && args[0] == "serve":
		return serve(ctx, args[1], args[2:])
	case len(args) == 2 && args[0] == "call":
		return call(ctx, args[1])
	}
	return errors.New("usage: testapp serve NAME PROTOCOL=ADDRESS... | call REQUEST")
}

func serve(ctx context.Context, name string, backends []string) error {
	serving, ctx := errgroup.WithContext(ctx)
	for _, backend := range backends {
		protocol, address, _ := strings.Cut(backend, "=")
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		if protocol == "metrics" {
			go serveMetrics(listener, name)
			continue
		}
		serving.Go(func() error { return echo.Serve(ctx, listener, name, echo.Protocol(protocol)) })
	}
	return serving.Wait()
}

func serveMetrics(listener net.Listener, name string) {
	_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "testapp_info{name=%q} 1\n", name)
	}))
}

func call(ctx context.Context, encoded string) error {
	var request echo.Request
	if err := json.Unmarshal([]byte(encoded), &request); err != nil {
		return err
	}
	reply, err := echo.Call(request.Do).Once(ctx)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(reply)
}
