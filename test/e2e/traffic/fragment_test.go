package traffic

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

func TestFragmentIsCutOffBeforeThePathIsMatched(t *testing.T) {
	s := matching(t, `{uri: {exact: /admin}}`)
	equal(t, "path", reply(t, s.verbatim("/a?b=c#frag")).Path, "/a?b=c")
	reaches(t, s.verbatim("/admin#frag"), "v2")
}

// verbatim requests a target as it is written, where Go's client would drop its fragment.
func (s *service) verbatim(target string) echo.Call {
	return func(ctx context.Context) (echo.Reply, error) {
		conn, err := s.pod.DialContext(ctx, "tcp", harness.HostPort(s.clusterIP, httpPort))
		if err != nil {
			return echo.Reply{}, err
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		if _, err := fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", target, s.host); err != nil {
			return echo.Reply{}, err
		}
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			return echo.Reply{}, err
		}
		return echo.ReadResponse(response)
	}
}
