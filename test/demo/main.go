// Command demo shows a hostname changing hands under real requests. It needs no cluster and no root.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

func main() {
	found, _ := exec.LookPath("envoy") // the demo does without
	d := demo{out: os.Stdout}
	flag.StringVar(&d.fairway, "fairway", "bin/fairway", "the fairway program")
	flag.StringVar(&d.envoy, "envoy", cmp.Or(os.Getenv("ENVOY"), found), "the Envoy program, if there is one")
	flag.StringVar(&d.examples, "examples", "examples", "the folder with "+entryFile+" and "+serviceFile)
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := d.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "\nThe demo failed:", err)
		os.Exit(1)
	}
}
