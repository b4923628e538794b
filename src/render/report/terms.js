
// Each has its meaning and, if it is a part of the memory, the class that gives it a colour.
const TERMS = new Map(Object.entries({
  allocated: ["The blocks in use on a device, as torch.cuda.memory_allocated() counts them."],
  arena: ["A region that an allocator takes from the system and cuts into blocks."],
  blocks: ["The pieces of memory that an allocator hands out. One object may have several, as a list has one for itself and one for its items."],
  cached: ["Device memory that PyTorch keeps for reuse: reserved, less allocated.", "free"],
  cause: ["What wrote to the pages: changes of reference counts (refcounts), the garbage collector, or the program's own writes."],
  "code and constants of modules": ["The parts of the program and its libraries that were never written. The kernel can drop these pages.", "files"],
  "code and mapped files": ["Pages that are read from files. The kernel can drop them.", "files"],
  copied: ["Pages that were shared since a fork, until a write made them private."],
  "copied by the children": ["Pages that the children shared with the parent, until a write gave each a copy of its own.", "garbage"],
  estimate: ["A figure marked ~ is scaled up from a sample of a large container's elements."],
  free: ["Memory that the program has freed or not yet used, and that the allocator keeps for reuse.", "free"],
  garbage: ["Objects that the program can no longer reach, and that its collector has not freed yet.", "garbage"],
  heap: ["All that allocators manage: used blocks, free ones and their overhead."],
  "held by leaks": ["Blocks that only leaked objects keep alive.", "held"],
  leaked: ["Used blocks that nothing refers to, so that the program cannot free them. What piles up in a variable is live, not leaked.", "leaked"],
  live: ["Used blocks that a variable, stack or register leads to. The program can still reach them, whether or not it needs them.", "live"],
  "mapped files": ["Files that are mapped into memory. The kernel can drop these pages.", "files"],
  "marked MADV_DONTDUMP": ["Memory that the program keeps out of cores, so that its content is not known."],
  modules: ["The global variables of the program and its libraries."],
  "not decoded": ["An allocator's memory whose blocks heapcore could not read.", "unknown"],
  "not resident": ["Address space whose pages were neither in memory nor in swap."],
  "other mappings": ["Memory that the program mapped itself, outside any allocator that heapcore knows."],
  overhead: ["What allocators need beside the blocks: headers, padding and tables.", "overhead"],
  peak: ["The most that was ever allocated on the device."],
  "perhaps from": ["A guess, from stale pointers or the loaded libraries. Check it before you act on it."],
  private: ["Resident pages that no other process shares."],
  "private to the parent": ["Pages that only the parent has.", "live"],
  PSS: ["Resident memory, with each shared page divided among the processes that share it. It adds up over a family."],
  releasable: ["What torch.cuda.empty_cache() would give back."],
  reserved: ["On the host, address space that an allocator has set aside and that holds no blocks. On a device, all that PyTorch has from the driver.", "free"],
  resident: ["In physical memory when the core was taken."],
  retained: ["What would be freed if these objects were: their own bytes, and all that only they keep alive."],
  retainer: ["A variable or field at which memory accumulates. Its bytes are those that would be freed with it."],
  RSS: ["All pages of the process that were in physical memory, as top shows it. Shared pages count in full."],
  "shared memory": ["Mappings that several processes write to. It is counted once.", "other"],
  stacks: ["The call stacks of the threads."],
  "stacks and mappings": ["Memory outside any allocator: stacks, global variables, and what the program mapped itself.", "other"],
  "still shared since a fork": ["Pages that the parent and its children have in common. They are counted once.", "free"],
  swap: ["Pages that the kernel has moved to disk."],
  "the children's own": ["What the children allocated after the fork.", "overhead"],
  "the rest of RSS": ["What is resident beyond the writable memory: mostly code and mapped files, which the kernel can drop.", "files"],
  "tied to": ["Libraries, functions, constants or classes that a sample of these blocks points at. It hints at who made them."],
  touched: ["Pages that hold more than zeros, and used blocks unless the core shows that they were never written. It stands for real memory where the core does not record what was resident."],
  trimmable: ["Free memory that malloc_trim(0) would give back to the system."],
  uncertain: ["Used blocks that nothing leads to, but that a thread may have been moving or freeing.", "held"],
  untouched: ["Address space that holds only zeros. It takes no real memory unless the zeros were written."],
  "variables of modules": ["The global variables of the program and its libraries."],
  "writable memory": ["All address space that the process may write to, whether or not it has."],
}));

const termsInUse = new Set();
const explanation = html("p", { id: "explanation", popover: "auto", role: "status", hidden: "" });

// "free in glibc" is a kind of "free".
const termOf = (name) => name.replace(/^free in .*/, "free");
const toneOf = (name) => TERMS.get(termOf(name))?.[1] ?? "other";

// Whatever is asked for here comes into the glossary.
function meaningOf(name) {
  const meaning = TERMS.get(termOf(name))?.[0];
  if (meaning) termsInUse.add(termOf(name));
  return meaning;
}

// Words that explain themselves on a click too, since a phone cannot hover.
function term(name, words = name) {
  const meaning = meaningOf(name);
  if (!meaning) return words;
  const explain = (event) => {
    event.preventDefault();
    refill(explanation, html("b", {}, `${termOf(name)}: `), meaning).hidden = false;
    explanation.showPopover();
  };
  const onkeydown = (event) => { if (event.key === "Enter" || event.key === " ") explain(event); };
  return html("span", { class: "term", role: "button", tabindex: 0, title: meaning, onclick: explain, onkeydown }, words);
}

function glossary() {
  const names = [...TERMS.keys()].filter((name) => termsInUse.has(name));
  const entry = (name) => html("div", {}, html("dt", {}, name), " ", html("dd", {}, meaningOf(name)));
  return section("terms", "Terms", html("dl", {}, names.map(entry)), explanation);
}
