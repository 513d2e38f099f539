package xds_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/xds"
)

func TestStreamIsDetachedHoweverItEnds(t *testing.T) {
	for name, end := range map[string]func(*fixture, *script){
		"client leaves": func(_ *fixture, s *script) { s.stream.Close() },
		"provider closes it": func(f *fixture, s *script) {
			f.Streams()[0].Stream.Close(status.Error(codes.Unauthenticated, "token expired"))
			s.expectEnd(codes.Unauthenticated, "token expired")
		},
		"provider gives no reason": func(f *fixture, s *script) {
			f.Streams()[0].Stream.Close(nil)
			s.expectEnd(codes.Unavailable, "closed by the server")
		},
		"server shuts down": func(f *fixture, s *script) {
			f.Shutdown()
			s.expectEnd(codes.Unavailable, "shutting down")
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, xds.Options{}, func(t *testing.T, f *fixture) {
				s := f.openSynced(xds.Delta)
				f.wantMetric("fairway_xds_streams", "delta", 1)
				stream := f.Streams()[0].Stream
				end(f, s)
				synctest.Wait()
				if f.attached() != 0 || len(f.Streams()) != 0 {
					t.Errorf("%d streams are attached and %d listed", f.attached(), len(f.Streams()))
				}
				f.wantMetric("fairway_xds_streams", "delta", 0)
				stream.Publish(routedTo("b")) // a provider may not have heard yet
				synctest.Wait()
				f.wantMetric("fairway_xds_pushes_total", "", 4)
			})
		})
	}
}

func TestNoRetryTimerKeepsAClosedStreamInMemory(t *testing.T) {
	for name, connect := range map[string]func(*fixture){
		"retries are paused": func(f *fixture) {
			f.withClusters(xds.Delta, 300, func(xdstest.Response, xdstest.Config) error { return errors.New("never") })
		},
		"a send is blocked": func(f *fixture) {
			f.connectStalled(xds.Delta)
			for revision := 1; revision <= 2; revision++ { // one for the client, and one for gRPC's queue
				f.put(bulkyCluster("a", revision))
				synctest.Wait()
			}
			f.put(bulkyCluster("a", 3), listener("l", 80, "r")) // the listener waits for an ACK, on the timer
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, xds.Options{}, func(t *testing.T, f *fixture) {
				connect(f)
				synctest.Wait()
				stream := f.Streams()[0].Stream
				stream.Close(nil)
				synctest.Wait()
				if stream.StopRetryTimer() {
					t.Error("the timer still runs")
				}
			})
		})
	}
}

func TestShutdownEndsStreamsInAnyStateAndRefusesNewOnes(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		silent, waiting := f.open(xds.Delta), f.open(xds.Delta)
		waiting.subscribe(cds)
		f.Shutdown()
		for _, s := range []*script{silent, waiting, f.open(xds.Delta)} {
			s.expectEnd(codes.Unavailable, "shutting down")
		}
	})
}

func TestConnectionsEndAtAJitteredAge(t *testing.T) {
	const age = 30 * time.Minute
	inBubble(t, xds.Options{MaxConnectionAge: age}, func(t *testing.T, f *fixture) {
		f.publish(routedTo("a"))
		began := time.Now()
		var clients []*xdstest.Client
		for range 20 {
			clients = append(clients, xdstest.Connect(t, f.options(xds.Delta)))
		}
		time.Sleep(age * 3 / 2)

		streams := f.Streams()
		if len(streams) != len(clients) {
			t.Fatalf("%d of %d clients are back", len(streams), len(clients))
		}
		first, last := streams[0].Since.Sub(began), streams[len(streams)-1].Since.Sub(began)
		if first < age*9/10 || last > age*11/10+time.Minute || last-first < age/20 {
			t.Errorf("clients came back between %v and %v, want a spread within a tenth of %v", first, last, age)
		}
		for _, client := range clients {
			if stats := client.Stats(); stats.Streams != 2 || stats.Resources != 4 {
				t.Errorf("%+v, want two streams, and no resource on the second", stats)
			}
		}
	})
}
