package clock

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"go/version"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A program reads the time through a function in its vDSO, which it looks up by name when it starts.
// Before that, the name is pointed at a stub that adds an offset to what the real function returns.

// stub is clock_gettime(clock, *timespec). Its data is a byte that says where the offsets are, and two
// places for them: one is written while the other is in use, so that the program never reads half of one.
var stub = []byte{
	0x57, 0x56, 0x56, // push rdi, rsi, rsi
	0xe8, 0, 0, 0, 0, // call the real function
	0x5e, 0x5e, 0x5f, // pop rsi, rsi, rdi
	0x85, 0xc0, 0x75, 0x32, // if it failed, return
	0x83, 0xff, 0x01, 0x77, 0x2d, // unless the clock is REALTIME (0) or MONOTONIC (1), return
	0x89, 0xff, // mov edi, edi
	0x48, 0xb9, 0, 0, 0, 0, 0, 0, 0, 0, // mov rcx, the address of the data
	0x0f, 0xb6, 0x01, 0x48, 0x01, 0xc1, // add its first byte to rcx
	0x48, 0x8b, 0x04, 0xf9, // mov rax, the clock's offset
	0x48, 0x03, 0x46, 0x08, // add the nanoseconds
	0x31, 0xd2, 0xb9, 0x00, 0xca, 0x9a, 0x3b, 0x48, 0xf7, 0xf1, // divide by a billion
	0x48, 0x01, 0x06, 0x48, 0x89, 0x56, 0x08, // add to the seconds, store the nanoseconds
	0x31, 0xc0, 0xc3, // return 0
}

const (
	// stubCall is where the call's distance goes, which counts from the end of those four bytes, and stubData where the data's address does.
	stubCall, stubData = 4, 24
	// The offsets are at one of these distances from the byte that says which.
	firstPlace, secondPlace = 1, 17
	// These are the places of two fields in an ELF symbol.
	symbolVisibility, symbolValue = 5, 8
)

// Follows says why a program's timers might not follow its clock, or returns nil. Other
// runtimes give the kernel a time to sleep until, and would oversleep by all that was skipped.
func Follows(program string) error {
	info, err := buildinfo.ReadFile(program)
	if err != nil {
		// A packager that rewrites the library path, as conda's does, spoils the build information but keeps its section.
		if file, err := elf.Open(program); err == nil {
			defer file.Close()
			if file.Section(".go.buildinfo") != nil {
				return nil
			}
		}
		return errors.New("it is not a Go program")
	}
	if release, _, _ := strings.Cut(info.GoVersion, " "); version.IsValid(release) && version.Compare(release, "go1.14") < 0 {
		return fmt.Errorf("it was built with %s, whose timers do not follow", release)
	}
	return nil
}

var vdsoMapping = regexp.MustCompile(`(?m)^[0-9a-f]+-[0-9a-f]+ .*\[vdso\]$`)

// Prepare makes the clock of a child movable, and lets it run with that ahead. It must come from the
// thread that started the child under ptrace. The address is for Open.
func Prepare(pid int, ahead time.Duration) (address int64, err error) {
	if _, err := awaitStop(pid); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, syscall.PtraceDetach(pid)) }()
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	var from, to int64
	if _, scanErr := fmt.Sscanf(string(vdsoMapping.Find(maps)), "%x-%x", &from, &to); scanErr != nil {
		return 0, errors.Join(errors.New("it has no vDSO"), err)
	}
	memory, err := os.OpenFile(fmt.Sprintf("/proc/%d/mem", pid), os.O_RDWR, 0)
	if err != nil {
		return 0, err
	}
	defer memory.Close()
	image := make([]byte, to-from)
	if _, err := memory.ReadAt(image, from); err != nil {
		return 0, err
	}
	data, err := mapPage(pid)
	if err != nil {
		return 0, fmt.Errorf("giving it a page for its clock: %w", err)
	}
	if _, err := memory.WriteAt(append([]byte{firstPlace}, offsets(ahead, ahead)...), data); err != nil {
		return 0, err
	}
	if err := addStub(image, data); err != nil {
		return 0, err
	}
	_, err = memory.WriteAt(image, from)
	return data, err
}

// addStub puts the stub into the spare bytes at the end of a vDSO.
func addStub(image []byte, data int64) error {
	file, err := elf.NewFile(bytes.NewReader(image))
	if err != nil {
		return err
	}
	symbols, _ := file.DynamicSymbols() // without them the name is not found
	i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "__vdso_clock_gettime" })
	at := len(image) - len(stub)
	if file.Machine != elf.EM_X86_64 || i < 0 || len(bytes.TrimRight(image, "\x00")) > at-64 { // its last header may end in zeros
		return errors.New("its vDSO has no room, or is of an unknown kind")
	}
	copy(image[at:], stub)
	binary.LittleEndian.PutUint32(image[at+stubCall:], uint32(int(symbols[i].Value)-(at+stubCall+4)))
	binary.LittleEndian.PutUint64(image[at+stubData:], uint64(data))
	// The table begins with a symbol that DynamicSymbols leaves out.
	symbol := image[int(file.SectionByType(elf.SHT_DYNSYM).Offset)+(i+1)*elf.Sym64Size:]
	binary.LittleEndian.PutUint64(symbol[symbolValue:], uint64(at))
	// C code gives the kernel a time to wait until, so it must read the kernel's clock. glibc passes over a hidden symbol, and Go does not.
	symbol[symbolVisibility] = byte(elf.STV_HIDDEN)
	return nil
}

func offsets(wall, timers time.Duration) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(wall)), uint64(timers))
}
