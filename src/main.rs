fn main() -> std::process::ExitCode {
    heapcore::main()
}
