// Command pydescriptor writes the workload protocol for Python. protoc's own output works only with the protobuf
// release that matches it; a bare descriptor works with all.
package main

import (
	"encoding/base64"
	"fmt"
	"log"
	"os"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"

	workloadpb "github.com/orchestrator/orchestrator/proto/workload/v1"
)

//go:generate go run . ../../python/orchestrator_workload/_descriptor.py

func main() {
	file := protodesc.ToFileDescriptorProto(workloadpb.File_workload_v1_workload_proto)
	descriptor, err := proto.MarshalOptions{Deterministic: true}.Marshal(file)
	if err != nil {
		log.Fatal(err)
	}
	source := []byte("# Code generated from workload.proto. DO NOT EDIT.\nDESCRIPTOR: str = (\n")
	for line := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, descriptor), 100) {
		source = fmt.Appendf(source, "    %q\n", line)
	}
	source = append(source, ")\n"...)
	if err := os.WriteFile(os.Args[1], source, 0o644); err != nil {
		log.Fatal(err)
	}
}
