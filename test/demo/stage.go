package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/xds"

	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// The ports that the examples are written with. The copy has free ones in their place.
const servicePort, vmPort, podPort = "7070", "7071", "7072"

// A stage is the running demo: a folder, two backends, Fairway and its clients, all on loopback.
type stage struct {
	demo
	dir       string
	port      string   // the service's
	ports     []string // pairs of a written port and the one in use
	discovery *process
	processes []*process
	clients   []client
	cleanups  []func()
}

func (s *stage) open(ctx context.Context) (err error) {
	if s.dir, err = os.MkdirTemp("", "fairway-demo-"); err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, func() { _ = os.RemoveAll(s.dir) })
	if s.port, err = freePort(); err != nil {
		return err
	}
	s.ports = []string{servicePort, s.port}
	for name, written := range map[string]string{onVM: vmPort, inPod: podPort} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		s.ports = append(s.ports, written, portOf(listener))
		go echo.Serve(ctx, listener, name, echo.GRPC) //nolint:errcheck // a backend's failure shows in its requests
	}
	if err := os.Mkdir(filepath.Join(s.dir, "examples"), 0o700); err != nil {
		return err
	}
	if err := s.copyExample(entryFile); err != nil {
		return err
	}
	s.discovery, err = s.start(s.fairway, "discovery", "--configDir=examples",
		"--grpcAddr=127.0.0.1:0", "--monitoringAddr=127.0.0.1:0", "--httpAddr=", "--secureGRPCAddr=", "--httpsAddr=")
	if err != nil {
		return err
	}
	server, err := s.address(ctx, "grpcAddr")
	if err != nil {
		return err
	}
	if err := s.connectGRPC(ctx, server); err != nil || s.envoy == "" {
		return err
	}
	return s.connectEnvoy(ctx, server)
}

// close adds the programs' logs to a failure.
func (s *stage) close(failure error) error {
	for _, p := range slices.Backward(s.processes) {
		if p.stop(); failure != nil {
			failure = fmt.Errorf("%w\n\n%s said:\n%s", failure, p.name, p.log())
		}
	}
	for _, cleanup := range s.cleanups {
		cleanup()
	}
	return failure
}

func (s *stage) connectGRPC(ctx context.Context, server string) error {
	bootstrap, err := s.output(ctx, "bootstrap", "grpc", "--namespace=shop", "--name=grpc", "--xds="+server)
	if err != nil {
		return err
	}
	resolver, err := xds.NewXDSResolverWithConfigForTesting([]byte(bootstrap)) // applications set GRPC_XDS_BOOTSTRAP
	if err != nil {
		return err
	}
	conn, err := grpc.NewClient("xds:///"+host+":"+s.port, grpc.WithResolvers(resolver), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, func() { _ = conn.Close() })
	s.clients = append(s.clients, client{"proxyless gRPC", echo.CallGRPC(conn)})
	return nil
}

func (s *stage) connectEnvoy(ctx context.Context, server string) error {
	bootstrap, err := s.output(ctx, "bootstrap", "envoy", "--namespace=shop", "--name=envoy", "--adminAddr=", "--xds="+server)
	if err != nil {
		return err
	}
	if _, err := s.start(s.envoy, "--config-yaml", bootstrap, "--concurrency", "1", "--disable-hot-restart", "--log-level", "warn"); err != nil {
		return err
	}
	request := echo.Request{Protocol: echo.GRPC, Address: "127.0.0.1:" + s.port, Host: host + ":" + s.port}
	s.clients = append(s.clients, client{"through Envoy", request.Do})
	return nil
}

func (s *stage) copyExample(name string) error {
	text, err := os.ReadFile(filepath.Join(s.examples, name))
	if err != nil {
		return err
	}
	draft := filepath.Join(s.dir, name)
	if err := os.WriteFile(draft, []byte(strings.NewReplacer(s.ports...).Replace(string(text))), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, filepath.Join(s.dir, "examples", name))
}

func (s *stage) removeExample(name string) error {
	return os.Remove(filepath.Join(s.dir, "examples", name))
}

func (s *stage) address(ctx context.Context, listener string) (string, error) {
	return s.discovery.await(ctx, `msg=listening .*listener=`+listener+` address=(\S+)\s`)
}

func (s *stage) showConflict(ctx context.Context) error {
	line, err := s.discovery.await(ctx, `msg=conflict (hostname=`+host+` .*)\n`)
	if err != nil {
		return err
	}
	var report string
	for _, field := range regexp.MustCompile(`(winner|loser|reason)="(.*?[^\\])"`).FindAllStringSubmatch(line, -1) {
		report += fmt.Sprintf("%-7s %s\n", field[1]+":", field[2])
	}
	s.quote(report)
	return nil
}

func (s *stage) showExplanation(ctx context.Context) error {
	server, err := s.address(ctx, "monitoringAddr")
	if err != nil {
		return err
	}
	explanation, err := s.output(ctx, "explain", host, "--server="+server)
	if err == nil {
		s.quote("$ fairway explain " + host + "\n" + explanation)
	}
	return err
}

// freePort prefers the examples' own, for Envoy to listen on.
func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:"+servicePort)
	if err != nil {
		if listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return "", err
		}
	}
	return portOf(listener), listener.Close()
}

func portOf(listener net.Listener) string { return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port) }
