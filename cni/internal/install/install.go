// Package install keeps the plugin in a node's CNI chain. Every write is atomic, nothing is written
// that is there already, and a file that cannot be understood is never touched.
package install

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/fairway-mesh/fairway/cni/internal/netconf"
	"github.com/fairway-mesh/fairway/internal/filewatch"
)

// So many writes within the window mean that another program keeps undoing them.
const (
	contestWrites = 5
	contestWindow = time.Minute
	contestPause  = 5 * time.Second
)

// Options say what to install, and where.
type Options struct {
	Binary          string // the plugin, to be copied into BinDir
	BinDir, ConfDir string
	ProcDir         string // the node's /proc, where the runtime's own settings are found
	Entry           netconf.Entry
}

// An Installer is the only one on its node: the caller sees to that.
type Installer struct {
	options   Options
	log       *slog.Logger
	writes    prometheus.Counter
	contested prometheus.Gauge

	mu         sync.Mutex // also keeps two writes from sharing the temporary file
	problem    error      // why the plugin is not in the chain
	binDirUsed bool       // the runtime was found to look in BinDir
	binary     os.FileInfo
	recent     []time.Time // the writes within contestWindow
	unreadable []string    // what has been reported
}

// New returns an installer that has yet to touch anything.
func New(options Options, log *slog.Logger, metrics prometheus.Registerer) *Installer {
	factory := promauto.With(metrics)
	return &Installer{
		options: options, log: log, problem: errors.New("the plugin is not installed yet"),
		writes: factory.NewCounter(prometheus.CounterOpts{
			Name: "fairway_node_chain_writes_total", Help: "Times that the plugin was put into the node's CNI chain.",
		}),
		contested: factory.NewGauge(prometheus.GaugeOpts{
			Name: "fairway_node_chain_contested", Help: "1 while another program keeps taking the plugin out of the chain.",
		}),
	}
}

// Ready returns why the plugin is not in the chain, or nil.
func (i *Installer) Ready() error {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.problem
}

// Run installs the plugin and repairs the installation until ctx ends. It leaves it in place.
func (i *Installer) Run(ctx context.Context) {
	filewatch.Run(ctx, i.log, func() filewatch.Interest {
		i.ensure(time.Now())
		return filewatch.Interest{Folders: []string{i.options.ConfDir, i.options.BinDir}}
	})
}

func (i *Installer) ensure(now time.Time) {
	i.mu.Lock()
	defer i.mu.Unlock()
	err := i.install(now)
	if err != nil && (i.problem == nil || i.problem.Error() != err.Error()) {
		i.log.Warn("the plugin is not in the CNI chain", "error", err)
	}
	i.problem = err
}

func (i *Installer) install(now time.Time) error {
	primary, err := i.primary()
	if err != nil {
		return err
	}
	if !i.binDirUsed {
		if err := i.checkBinDir(primary); err != nil {
			return err
		}
		i.binDirUsed = true
	}
	if err := i.ensureBinary(); err != nil { // an entry without its binary would stop every pod
		return err
	}
	return i.ensureChain(primary, now)
}

func (i *Installer) ensureBinary() error {
	path := filepath.Join(i.options.BinDir, netconf.PluginType)
	info, err := os.Stat(path)
	if err == nil && i.binary != nil && os.SameFile(info, i.binary) && info.ModTime().Equal(i.binary.ModTime()) && info.Mode() == i.binary.Mode() {
		return nil
	}
	const mode = 0o755
	current := err == nil && info.Mode() == mode
	content, err := os.ReadFile(i.options.Binary)
	if err != nil {
		return err
	}
	if !current || !holds(path, content) {
		if err := replace(path, content, mode, nil); err != nil {
			return err
		}
		i.log.Info("installed the plugin's binary", "path", path)
	}
	i.binary, err = os.Stat(path)
	return errors.Join(err, remove(filepath.Join(i.options.BinDir, temporaryName)), remove(filepath.Join(i.options.ConfDir, temporaryName)))
}

func (i *Installer) ensureChain(primary config, now time.Time) error {
	i.recent = slices.DeleteFunc(i.recent, func(at time.Time) bool { return now.Sub(at) > contestWindow })
	if len(i.recent) < contestWrites {
		i.contested.Set(0)
	} else if len(primary.entries()) == 0 && now.Sub(i.recent[len(i.recent)-1]) < contestPause {
		i.contested.Set(1)
		return fmt.Errorf("another program keeps rewriting %s: tell it to allow chained plugins (for Cilium, cni.exclusive=false)", primary.path)
	}
	entry := i.options.Entry
	entry.IstioCNI = primary.istioCNI()
	wrote, err := primary.join(entry)
	if wrote && err == nil {
		i.recent = append(i.recent, now)
		i.writes.Inc()
		i.log.Info("put the plugin in the CNI chain", "file", primary.path)
	}
	return err
}

// primary returns the first configuration that can be read, which is the one that a runtime uses.
func (i *Installer) primary() (config, error) {
	paths, err := configPaths(i.options.ConfDir)
	if err != nil {
		return config{}, err
	}
	reported := i.unreadable
	i.unreadable = nil
	errs := []error{fmt.Errorf("node.cniConfDir (--cniConfDir) is %s, which has no usable configuration of a primary CNI", i.options.ConfDir)}
	for _, path := range paths {
		c, err := readConfig(path)
		if err == nil {
			return c, nil
		}
		if !slices.Contains(reported, err.Error()) {
			i.log.Error("leaving alone a CNI configuration that cannot be read", "error", err)
		}
		i.unreadable, errs = append(i.unreadable, err.Error()), append(errs, err)
	}
	return config{}, errors.Join(errs...)
}

// SetCredentials stores what the plugin needs to reach the API server, for root's eyes only.
func (i *Installer) SetCredentials(credentials netconf.Credentials) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	encoded, err := json.Marshal(credentials)
	if err != nil {
		return err
	}
	return replace(i.options.Entry.Credentials, encoded, 0o600, nil)
}

// Uninstall takes the plugin out of every chain, after Run has returned. The binary stays: a runtime
// tears a sandbox down with the chain that set it up.
func (i *Installer) Uninstall() error {
	i.mu.Lock()
	defer i.mu.Unlock()
	paths, err := configPaths(i.options.ConfDir)
	errs := []error{err}
	for _, path := range paths {
		for again := true; again; {
			c, err := readConfig(path)
			if err != nil {
				break // then it was never joined
			}
			err = c.leave()
			if again = errors.Is(err, errChanged); !again {
				errs = append(errs, err)
			}
		}
	}
	return errors.Join(append(errs, remove(i.options.Entry.Credentials))...)
}
