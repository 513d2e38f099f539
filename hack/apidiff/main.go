// Command apidiff fails if a copy of the module cannot stand in for an older one.
//
//	apidiff OLD-FOLDER NEW-FOLDER
//
// Unlike the command of golang.org/x/exp, it reads the compiler's export data, which a build has
// already cached, and it exits with 1 on an incompatible change.
package main

import (
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

// leaked matches, by package, the changes to internal types that exported signatures hand out.
// Their callers cannot name them, but can use their fields and methods.
var leaked = map[string]*regexp.Regexp{"internal/kinds": regexp.MustCompile(`^(Kind|Object)\b`)}

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: apidiff OLD-FOLDER NEW-FOLDER")
		os.Exit(2)
	}
	changes, err := incompatible(os.Args[1], os.Args[2])
	if err == nil && len(changes) > 0 {
		err = fmt.Errorf("these changes break programs that use the released API; keep the old names beside any new ones:\n%s", strings.Join(changes, "\n"))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "apidiff:", err)
		os.Exit(1)
	}
	fmt.Println("the exported API is compatible with the release's")
}

func incompatible(oldFolder, newFolder string) (changes []string, err error) {
	old, err := load(oldFolder)
	if err != nil {
		return nil, err
	}
	current, err := load(newFolder)
	if err != nil {
		return nil, err
	}
	for path, before := range old {
		if current[path] == nil {
			if slices.ContainsFunc(before.Scope().Names(), token.IsExported) {
				changes = append(changes, path+": package removed")
			}
			continue
		}
		for _, change := range apidiff.Changes(before, current[path]).Changes {
			if !change.Compatible && (leaked[path] == nil || leaked[path].MatchString(change.Message)) {
				changes = append(changes, path+": "+change.Message)
			}
		}
	}
	slices.Sort(changes)
	return changes, nil
}

// load returns the packages that another module can use, by their paths within the module.
func load(folder string) (map[string]*types.Package, error) {
	all, err := packages.Load(&packages.Config{Dir: folder, Mode: packages.NeedName | packages.NeedFiles | packages.NeedModule}, "./...")
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, p := range all {
		path := relativePath(p)
		if len(p.GoFiles) > 0 && p.Name != "main" && (leaked[path] != nil || !slices.Contains(strings.Split(path, "/"), "internal")) {
			paths = append(paths, p.PkgPath)
		}
	}
	if len(paths) == 0 {
		return nil, errors.New(folder + " has no package that another module can use")
	}
	public, err := packages.Load(&packages.Config{Dir: folder, Mode: packages.NeedName | packages.NeedTypes | packages.NeedModule}, paths...)
	if err != nil {
		return nil, err
	}
	loaded := map[string]*types.Package{}
	for _, p := range public {
		if len(p.Errors) > 0 {
			return nil, fmt.Errorf("%s does not compile: %w", folder, p.Errors[0])
		}
		loaded[relativePath(p)] = p.Types
	}
	return loaded, nil
}

func relativePath(p *packages.Package) string {
	if p.Module == nil { // the package could not be listed
		return p.PkgPath
	}
	return strings.TrimPrefix(p.PkgPath, p.Module.Path+"/")
}
