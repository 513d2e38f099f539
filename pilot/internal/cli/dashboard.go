package cli

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"runtime"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/fairway-mesh/fairway/pilot/internal/dashboard"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/debugapi"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/deploy"
)

// pagePatience is within the time after which the page calls an answer late, so one hung replica does not make it all stale.
const pagePatience = 2 * time.Second

func dashboardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "Open a read-only page of hosts, findings, proxies and sources",
		Long:  "Dashboard serves the page on this machine until it is interrupted. With -f it follows the files as they change.",
		Args:  arguments(0),
	}
	var flags inspectorFlags
	flags.register(cmd)
	flags.offline.register(cmd)
	flags.offline.workloads = deploy.Kinds
	address := cmd.Flags().String("address", "127.0.0.1:0", "loopback address to serve the page on")
	browser := cmd.Flags().Bool("browser", true, "open the page in a browser")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !debugapi.IsLoopback(*address) {
			return exitError{exitUsage, fmt.Errorf("--address %q: the page has no login, so use a loopback address", *address)}
		}
		ctx, stop := context.WithCancel(cmd.Context())
		var background sync.WaitGroup
		defer background.Wait()
		defer stop()
		var inspector func() inspect.Inspector
		if len(flags.offline.paths) > 0 {
			files, err := newRereader(cmd, &flags)
			if err != nil {
				return unanswered(err, "")
			}
			inspector = files.inspector
			background.Go(func() { files.run(ctx) })
		} else {
			client, err := flags.client()
			if err == nil {
				client.Patience = pagePatience
				_, err = client.Status(ctx)
			}
			if err != nil {
				return unanswered(err, "")
			}
			inspector = func() inspect.Inspector { return client }
		}
		listener, err := net.Listen("tcp", *address)
		if err != nil {
			return err
		}
		url := "http://" + listener.Addr().String() + "/"
		cmd.Println("The dashboard is at", url)
		if *browser {
			go openInBrowser(url)
		}
		server := &http.Server{Handler: dashboard.Handler(inspector), ReadHeaderTimeout: 10 * time.Second}
		defer context.AfterFunc(cmd.Context(), func() { server.Close() })()
		if err := server.Serve(listener); cmd.Context().Err() == nil {
			return err
		}
		return nil
	}
	return cmd
}

// openInBrowser may fail quietly, since the address has been printed.
func openInBrowser(url string) {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	_ = exec.Command(opener, url).Run()
}
