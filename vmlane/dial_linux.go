package vmlane

import (
	"debug/elf"
	"encoding/binary"
	"slices"
)

// vsockPort is where the guest calls the host.
const vsockPort = 52

// dialProgram is `dial PROGRAM [ARGUMENT...]` for x86-64. It connects to the host over vsock, and
// executes the program with that connection as its stdin and stdout. If a call fails, it exits 1.
//
// BusyBox can't open a vsock, and a user may have no compiler. So here are its instructions.
func dialProgram() []byte {
	call := func(number byte) []byte {
		return []byte{
			0xb8, number, 0, 0, 0, // mov eax, number
			0x0f, 0x05, // syscall
			0x85, 0xc0, // test eax, eax
			0x79, 0x0c, // jns past the exit
			0xbf, 1, 0, 0, 0, // mov edi, 1
			0xb8, 60, 0, 0, 0, // mov eax, exit
			0x0f, 0x05, // syscall
		}
	}
	const socket, connect, dup2, execve = 41, 42, 33, 59
	const afVsock, stream, hostCID = 40, 1, 2
	code := slices.Concat(
		[]byte{0xbf, afVsock, 0, 0, 0}, // mov edi, AF_VSOCK
		[]byte{0xbe, stream, 0, 0, 0},  // mov esi, SOCK_STREAM
		[]byte{0x31, 0xd2},             // xor edx, edx
		call(socket),
		[]byte{0x89, 0xc7},                     // mov edi, eax
		[]byte{0x6a, hostCID},                  // push the second half of a sockaddr_vm
		[]byte{0x6a, afVsock},                  // push its first half
		[]byte{0xc6, 0x44, 0x24, 4, vsockPort}, // mov byte [rsp+4], port
		[]byte{0x48, 0x89, 0xe6},               // mov rsi, rsp
		[]byte{0xba, 16, 0, 0, 0},              // mov edx, 16
		call(connect),
		[]byte{0x31, 0xf6}, // xor esi, esi
		call(dup2),
		[]byte{0xff, 0xc6}, // inc esi
		call(dup2),
		[]byte{0x48, 0x8b, 0x44, 0x24, 16}, // mov rax, argc
		[]byte{0x48, 0x8d, 0x74, 0x24, 32}, // lea rsi, argv[1]
		[]byte{0x48, 0x8d, 0x14, 0xc6},     // lea rdx, [rsi+8*rax], the environment
		[]byte{0x48, 0x8b, 0x3e},           // mov rdi, [rsi]
		call(execve),
	)
	const base, headerSize, segmentSize = 0x400000, 64, 56
	size := uint64(headerSize + segmentSize + len(code))
	program, _ := binary.Append(nil, binary.LittleEndian, struct {
		elf.Header64
		elf.Prog64
	}{
		elf.Header64{
			Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
			Type:  uint16(elf.ET_EXEC), Machine: uint16(elf.EM_X86_64), Version: uint32(elf.EV_CURRENT),
			Entry: base + headerSize + segmentSize, Phoff: headerSize, Ehsize: headerSize,
			Phentsize: segmentSize, Phnum: 1,
		},
		elf.Prog64{
			Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X),
			Vaddr: base, Filesz: size, Memsz: size, Align: 4096,
		},
	})
	return append(program, code...)
}
