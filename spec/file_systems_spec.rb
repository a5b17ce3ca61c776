# frozen_string_literal: true

RSpec.describe BloomFilter, "on other file systems" do
  let!(:path) { path_to("seen.bloom") }

  def under(mock, code)
    library = path_to("#{mock}.so")
    system("cc", "-shared", "-fPIC", "-o", library, "#{__dir__}/support/mocks/#{mock}.c", exception: true)
    output, status = Open3.capture2e({ "LD_PRELOAD" => library }, *Helpers::RUBY, "-rsbloomfilter", "-e", code, path)
    status.success? ? output : raise("#{status}: #{output}")
  end

  it "loses no key with no fallocate, while others open the file" do
    code = <<~RUBY
      filter = BloomFilter.open(ARGV[0], capacity: 20_000_000)
      p sparse: File.stat(ARGV[0]).blocks * 512 < filter.bytesize
      lost = Array.new(8) do
        # A file with holes, whose space each opener tries to reserve.
        filter.close
        File.delete(ARGV[0])
        filter = BloomFilter.open(ARGV[0], capacity: 20_000_000)
        opener = fork { BloomFilter.open(ARGV[0]) && exit!(0) }
        added = (0..).find { |round| filter.add_all((round * 999)...((round + 1) * 999)) && Process.wait(opener, Process::WNOHANG) }
        (added * 999) - filter.select_included(0...(added * 999)).size
      end
      p lost.sum
    RUBY
    expect(under("no_fallocate", code)).to match(/sparse.*true.\n0\n\z/)
  end

  it "saves again, updates and clears away a dead draft with NFS's locks" do
    code = <<~RUBY
      filter = BloomFilter.new(capacity: 9).save(ARGV[0])
      File.open(ARGV[0]) { |file| file.flock(File::LOCK_EX) rescue p $!.class }
      filter.add("a").save(ARGV[0])
      File.write(File.join(File.dirname(ARGV[0]), ".seen.bloom.0.tmp"), "half")
      BloomFilter.update(ARGV[0]) { |stored| stored << "b" }
    RUBY
    expect(under("nfs_flock", code)).to eq "Errno::EBADF\n"
    expect(described_class.load(path).select_included(%w[a b])).to eq %w[a b]
    expect(Dir.children(directory).grep(/tmp/)).to be_empty
  end

  it "saves and creates in a folder that it cannot list" do
    File.chmod(0o333, directory)
    saving = in_unprivileged_child do
      2.times { holding(%w[a], capacity: 9).save(path) }
      [described_class.load(path).include?("a"), described_class.open(path_to("new"), capacity: 9, &:empty?)]
    end
    expect(saving.call).to eq [true, true]
  ensure
    File.chmod(0o700, directory)
  end
end
