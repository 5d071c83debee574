fn main() -> std::process::ExitCode {
    kafgate::cli::main()
}
