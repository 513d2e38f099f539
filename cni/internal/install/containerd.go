package install

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/sys/unix"
)

const maxConfigSize = 1 << 20

// A containerd is the folder of such a process in the node's /proc. Paths are read as that process sees them.
type containerd string

// findContainerds leaves out those that run in pods, which have other network namespaces than process 1.
func findContainerds(proc string) (found []containerd) {
	host, err := os.Readlink(filepath.Join(proc, "1", "ns", "net"))
	if err != nil {
		return nil
	}
	names, _ := filepath.Glob(filepath.Join(proc, "[0-9]*", "comm"))
	for _, file := range names {
		if name, _ := os.ReadFile(file); string(name) != "containerd\n" {
			continue
		}
		process := filepath.Dir(file)
		if network, _ := os.Readlink(filepath.Join(process, "ns", "net")); network == host {
			found = append(found, containerd(process))
		}
	}
	return found
}

// open follows symbolic links within the process's root, and does not wait for a pipe's writer.
func (c containerd) open(path string) (*os.File, error) {
	root, err := os.Open(filepath.Join(string(c), "root"))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	fd, err := unix.Openat2(int(root.Fd()), path, &unix.OpenHow{Flags: unix.O_RDONLY | unix.O_NONBLOCK | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT})
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

func (c containerd) stat(path string) (os.FileInfo, error) {
	file, err := c.open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Stat()
}

// sameFolder reports whether a path of the process and one of the agent lead to one folder.
func (c containerd) sameFolder(theirs, ours string) bool {
	a, errA := c.stat(theirs)
	b, errB := os.Stat(ours)
	return errA == nil && errB == nil && os.SameFile(a, b)
}

func (c containerd) configPath() string {
	line, _ := os.ReadFile(filepath.Join(string(c), "cmdline"))
	args := strings.Split(string(line), "\x00")
	for i, arg := range args {
		switch flag, value, joined := strings.Cut(arg, "="); {
		case flag != "-c" && flag != "-config" && flag != "--config":
		case joined:
			return value
		case i+1 < len(args):
			return args[i+1]
		}
	}
	return "/etc/containerd/config.toml"
}

type containerdConfig struct {
	Imports []string `toml:"imports"`
	Plugins map[string]struct {
		CNI cniFolders `toml:"cni"`
	} `toml:"plugins"`
}

type cniFolders struct {
	BinDir  string   `toml:"bin_dir"`
	BinDirs []string `toml:"bin_dirs"`
	ConfDir string   `toml:"conf_dir"`
}

// criPlugins are the sections that hold the CNI folders, in versions 1 to 3 of the file.
var criPlugins = []string{"cri", "io.containerd.grpc.v1.cri", "io.containerd.cri.v1.runtime"}

func (c containerd) readConfig(path string) (config containerdConfig, err error) {
	file, err := c.open(path)
	if err != nil {
		return config, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return config, errors.Join(err, errors.New("it is not a regular file"))
	}
	err = toml.NewDecoder(io.LimitReader(file, maxConfigSize)).Decode(&config)
	return config, err
}

// folders returns no binDirs unless the configuration leaves no doubt. Distributions change the default,
// and releases differ in whether an imported section is merged or replaces the earlier one.
func (c containerd) folders() (binDirs []string, confDir string) {
	path := c.configPath()
	main, err := c.readConfig(path)
	if err != nil {
		return nil, ""
	}
	configs := []containerdConfig{main}
	root := filepath.Join(string(c), "root")
	for _, pattern := range main.Imports {
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(filepath.Dir(path), pattern)
		}
		matches, _ := filepath.Glob(filepath.Join(root, pattern))
		for _, match := range matches {
			imported, err := c.readConfig(strings.TrimPrefix(match, root))
			if err != nil {
				return nil, ""
			}
			configs = append(configs, imported)
		}
	}
	var last cniFolders
	for _, config := range configs {
		var inFile *cniFolders
		for _, name := range criPlugins {
			if section, present := config.Plugins[name]; present && (inFile == nil || section.CNI.BinDir != "" || len(section.CNI.BinDirs) > 0) {
				inFile = &section.CNI
			}
		}
		if inFile != nil {
			last = *inFile
		}
	}
	if last.BinDir != "" {
		last.BinDirs = []string{last.BinDir}
	}
	return last.BinDirs, cmp.Or(last.ConfDir, "/etc/cni/net.d")
}
