// Command gen writes the Go code for the .proto files one folder below the current one. It does what
// protoc with protoc-gen-go would, but in-process and at the versions that go.mod names.
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/bufbuild/protocompile"
	gengo "google.golang.org/protobuf/cmd/protoc-gen-go/internal_gengo"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/pluginpb"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	files, err := generate(context.Background(), ".")
	if err != nil {
		return err
	}
	for _, file := range files {
		if err := os.WriteFile(file.GetName(), []byte(file.GetContent()), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func generate(ctx context.Context, root string) ([]*pluginpb.CodeGeneratorResponse_File, error) {
	sources, err := fs.Glob(os.DirFS(root), "*/*.proto")
	if err != nil {
		return nil, err
	}
	compiler := protocompile.Compiler{
		Resolver:       protocompile.WithStandardImports(&protocompile.SourceResolver{ImportPaths: []string{root}}),
		SourceInfoMode: protocompile.SourceInfoStandard,
	}
	compiled, err := compiler.Compile(ctx, sources...)
	if err != nil {
		return nil, err
	}

	request := &pluginpb.CodeGeneratorRequest{FileToGenerate: sources, Parameter: new("paths=source_relative")}
	listed := map[string]bool{}
	var list func(protoreflect.FileDescriptor) // imports first, as the generator requires
	list = func(file protoreflect.FileDescriptor) {
		if listed[file.Path()] {
			return
		}
		listed[file.Path()] = true
		for i := range file.Imports().Len() {
			list(file.Imports().Get(i))
		}
		request.ProtoFile = append(request.ProtoFile, protodesc.ToFileDescriptorProto(file))
	}
	for _, file := range compiled {
		list(file)
	}

	plugin, err := protogen.Options{}.New(request)
	if err != nil {
		return nil, err
	}
	for _, file := range plugin.Files {
		if file.Generate {
			gengo.GenerateFile(plugin, file)
		}
	}
	response := plugin.Response()
	if response.Error != nil {
		return nil, errors.New(response.GetError())
	}
	return response.GetFile(), nil
}
