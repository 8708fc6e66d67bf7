// Package protoset reads what a gRPC fake is declared by: descriptors, and replies in JSON.
package protoset

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/unsettle-k8s/unsettle/internal/suggest"
)

// A Set has the methods of some services, by their paths, such as /package.Service/Method.
type Set struct {
	methods map[string]protoreflect.MethodDescriptor
	types   *dynamicpb.Types
}

// Parse reads a FileDescriptorSet.
func Parse(data []byte) (*Set, error) {
	const how = "make one with `protoc --include_imports -o FILE` or `buf build -o FILE`"
	var descriptors descriptorpb.FileDescriptorSet
	if proto.Unmarshal(data, &descriptors) != nil {
		return nil, errors.New("it is not a descriptor set; " + how)
	}
	files, err := protodesc.NewFiles(&descriptors)
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, how)
	}
	s := &Set{methods: map[string]protoreflect.MethodDescriptor{}, types: dynamicpb.NewTypes(files)}
	for file := range files.RangeFiles {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				s.methods[Path(service.Methods().Get(j))] = service.Methods().Get(j)
			}
		}
	}
	if len(s.methods) == 0 {
		return nil, errors.New("it describes no service; " + how)
	}
	return s, nil
}

// Path is that of a call to the method.
func Path(method protoreflect.MethodDescriptor) string {
	return fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name())
}

// Find returns the one method whose path ends in name.
func (s *Set) Find(name string) (protoreflect.MethodDescriptor, error) {
	var fitting, names []string
	for _, path := range slices.Sorted(maps.Keys(s.methods)) {
		if path == name || strings.HasSuffix(path, "/"+name) || strings.HasSuffix(path, "."+name) {
			fitting = append(fitting, path)
		}
		names = append(names, string(s.methods[path].Name()))
	}
	switch len(fitting) {
	case 0:
		return nil, fmt.Errorf("the descriptors have no method %q%s", name, suggest.Hint(name, names))
	case 1:
		return s.methods[fitting[0]], nil
	}
	return nil, fmt.Errorf("%q could be any of %s", name, strings.Join(fitting, ", "))
}

// Replies makes a method's replies of an unstructured value. Nil is an empty message.
func (s *Set) Replies(method protoreflect.MethodDescriptor, value any) (replies []proto.Message, err error) {
	items, isList := value.([]any)
	if !isList || !method.IsStreamingServer() {
		items = []any{value}
	}
	for _, item := range items {
		reply := dynamicpb.NewMessage(method.Output())
		if text, _ := json.Marshal(item); item != nil { // unstructured values always marshal
			if err := (protojson.UnmarshalOptions{Resolver: s.types}).Unmarshal(text, reply); err != nil {
				return nil, fmt.Errorf("the reply is no %s: %w", method.Output().FullName(), err)
			}
		}
		replies = append(replies, reply)
	}
	return replies, nil
}

// JSON is a message with the field names of its .proto file, or nil if it holds a type that the set lacks.
func (s *Set) JSON(message proto.Message) []byte {
	text, _ := protojson.MarshalOptions{Resolver: s.types, UseProtoNames: true}.Marshal(message)
	return text
}

// Code reads the name of a status code, such as NOT_FOUND. "" is OK.
func Code(name string) (codes.Code, error) {
	value, ok := code.Code_value[name]
	if !ok && name != "" {
		return 0, fmt.Errorf("unknown status %q%s", name, suggest.Hint(name, slices.Sorted(maps.Keys(code.Code_value))))
	}
	return codes.Code(value), nil
}
