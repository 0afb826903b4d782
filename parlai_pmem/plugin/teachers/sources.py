"""Where the public corpora are published, with the SHA-256 of each file."""

# ruff: noqa: E501 (a path and its hash read best on one line)

from importlib.resources import files
from pathlib import PurePosixPath

from parlai_pmem.plugin.teachers.download import Pinned


def _pinned(repository: str, commit_and_folder: str, hashes: dict[str, str]) -> list[Pinned]:
    folder = f"https://raw.githubusercontent.com/{repository}/{commit_and_folder}"
    return [Pinned(f"{folder}/{name}", name, sha256) for name, sha256 in hashes.items()]


SGD = _pinned(
    "google-research-datasets/dstc8-schema-guided-dialogue",
    "bad1df75cc4eb3e7cb0ace4b7fd127d5f8ef2c75/train",
    {
        "dialogues_001.json": "105a6b009a6a76ace21f9089553f8ce8639825498e01fcd263aa0245ed231e94",
        "dialogues_002.json": "d8719de3dfa32bd24689077ae97b81f159e36fd8b98b11899cf29f40c2655490",
        "dialogues_003.json": "75fdc601e9766e758fcd9a3af7074fd3cf76781a5bd0d07f51b967ddec163f77",
        "dialogues_004.json": "dbf677a3a71c8e6c8e17e45555f74a652aec654dda84bd485f272e52b44d0b1b",
        "dialogues_005.json": "b0e672efdf2a400a8ed197f19a2ec3c566cc5cb1b3f165c08d35b28ee4d19234",
        "dialogues_006.json": "2af887b90bef30c5a191adcdbcefb6c7033f868bad5beccd250652e9dccc716b",
        "dialogues_007.json": "4dbb05747bfafa44c227b26de6abd02393ced06213762260fda03cf8204f3627",
        "dialogues_008.json": "3c8ca4cb1c1fb382ae62d6b9caa8a9a1473ff18444375c725678a99238ac7fe1",
        "dialogues_009.json": "ce268f35dfb5bbc04fb5f8e0b2fe29f72a081b2c0345f592f0a0138df5bd5c60",
        "dialogues_010.json": "9ed8d575aebf06e5c00fd27777bba4921d28435fbd8353ee50a875b3ec9f4636",
        "dialogues_011.json": "0bc720ec438b810b46c029d0b8b6a5969c66e8fcbfc3a110609a1cc4984e0897",
        "dialogues_012.json": "221d0ddae244452210a9cef85ebcb7e2a85a0f904b954e8aa45391af7f1c2761",
        "dialogues_013.json": "d4b26b22a4a700eeacf90f00b6e56b59c4a830440cdb679605a010a8e566c42c",
        "dialogues_014.json": "68e683d42c593571dab92240ecb911f1462c652a7fbea724c59a7cc6af12d597",
        "dialogues_015.json": "7fc8213b0119b654bdc07e9c20494851955b46863c98951cc3928e98f9b65e7f",
        "dialogues_016.json": "3ca9ee7e2c26e8197f6a9bd7e1038f92be8b2f40a92ae9be423ae0e51c0df276",
        "dialogues_017.json": "05d6c8f07cf21c68aa852a418ba1f994bd7b3f12a7988592581bb6c27778022f",
        "dialogues_018.json": "9cf502c5d879593bdf8258943e9883bfd6be6d1add68514b3f3c9efe74e08538",
        "dialogues_019.json": "7838258baec9973d035fa144a9203ece50a271409f008c87f3b10632dd9751c8",
        "dialogues_020.json": "7c013522a822cee336731967f0c70c363a5776514d2be7be3067936e9880be79",
        "dialogues_021.json": "a844b26dda6983ac5b2e2f106da2c8ea1a91b01be4ace51fa422e71f7c8e917c",
        "dialogues_022.json": "2e14a40b7f40536622ef76bbe94f3d9f299fbeb96fea97d6e9d4968381bc2433",
        "dialogues_023.json": "f67dda67ac000915fd11355a77fabca09f0c22c1e38fd5208adbb9d183995bb1",
        "dialogues_024.json": "837bbb4caea799a9f8d4ca847c3d7b99c28fee7c9dfb3d6ddcccd8baead78187",
        "dialogues_025.json": "2767fc1b342423893618536305be798df79a39eff6f2f5d01b82f659af45526e",
        "dialogues_026.json": "9036daddec8d0fc915c0c66361d4fb89ff2079d2087a168b1391e62172b60e7e",
        "dialogues_027.json": "96f001df3bed705a4d18ba33250d31ef9539cbb1c0edc3a254d872d33a1d0f5f",
        "dialogues_028.json": "afae741e906994328ca72f7f3cdbdf2df6d2f15f6f9eff13632c05710e6036cd",
        "dialogues_029.json": "c59f60c843542ef3182fe01a41b234d9f984727bc96d7c4eb2c8c42de5bb6288",
        "dialogues_030.json": "7a018e32d11ec669c50fb05038beed3d82451b3bd5b795b130c53139efb046f4",
        "dialogues_031.json": "c8572b61932dd9940b2b85b5a4fe09dfe37bc18d0722995d3ea8815659b89fb6",
        "dialogues_032.json": "b807d2b3f9b8205a9bbdb837721e1afd1bb9495f58e83814ad26455137b520de",
        "dialogues_033.json": "51f19bb05874b15942be6ac4de5fba1df338a0fb31aa4f2220d08146fb7a62ac",
        "dialogues_034.json": "ec85c0f32ab69545e58a8807ff27accb7604160829d88ca54b55e4aae71a765b",
        "dialogues_035.json": "08d0ef09e66a2d975db1040041222568dbde22fa24cd0d4952e8d1a9f0a687f4",
        "dialogues_036.json": "e10af0ab45719dd4ef5322f5e3e47c477f4c5e42cbaf6a49724af093cafca19a",
        "dialogues_037.json": "2b0a7e988a33861633b42e818234194602218ef645a2c97b29c17ae2da9b8a94",
        "dialogues_038.json": "474f8a96a520c7f1827648421f24db4ecc764121b30f124807bbca092a4168b9",
        "dialogues_039.json": "6eb7f245812d7040157a1edfaca8db0e699dcf9d71b525fdc06a3ecb7c647d2b",
        "dialogues_040.json": "ff862768cb4e71da20fbd6bf70c06ccf38b75e3759a13463ffb99e523aec637a",
        "dialogues_041.json": "43dce366cf7a6a4f729f2bc29f227837a86a97327ee2865eece282eeb3d268b2",
        "dialogues_042.json": "cbaa6a8cf8a61c452177b6f7471be06c3d7440a0e2b19fbc72da18cf1be70b1c",
        "dialogues_043.json": "0d24263d30ec36c5ec0c3e37961aa52185823bf51e53e5fc0d9c17f018b467cd",
    },
)

# A later release, which has the calls. It is pinned without file 037, a part of Flights_1.
SGD_CALLS = _pinned(
    "google-research-datasets/dstc8-schema-guided-dialogue",
    "e852981ae34990f4358979625854259302feaa78/train",
    {
        "schema.json": "97b6c21673aa7e5c2d1ceef52aa35170c565223cdcbf33bb24c69739bda04a82",
        "dialogues_001.json": "5ce28a6e656bc88c1da29c983d243d5a81eb37de92698da3864d1cf02894ca24",
        "dialogues_002.json": "56a06f9762593b27f5b34225de4ce37da5e83c9c5747e56bca2899f147d88b3e",
        "dialogues_003.json": "aae3d8d141c8c36bc5268ca573044b4e82d4534947c169d951a1f229b9852029",
        "dialogues_004.json": "4f4aa821e01d7d9efd44c2e89264d37e428045e7058bf3b3c6be0eaec09eddce",
        "dialogues_005.json": "e19563efc34dead580435331d39ec3183c79230fa361b2e2d79035af242dd90b",
        "dialogues_006.json": "6b4829cb18185f063b81d271b847aa6915ef970cb592a2366edbec56d4b4c746",
        "dialogues_007.json": "59adf47264e106df1ce4a59d2c88e95b5a12497e6f5e3e5464381c2a7526837c",
        "dialogues_008.json": "36614c125ce310dd162b62d624b8bcd117053cf727978458b6c36b6592f6e757",
        "dialogues_009.json": "d8cc086374bbce168a03169341687eaa9f886fe25f8b8dd5bd6832f6f441951d",
        "dialogues_010.json": "d8658cd35bd4b6d274720d14308ec721f238d70cc37ea947c38f9d83a0267c1b",
        "dialogues_011.json": "66f7eb72a46fa379d85e53ae607e5920a4fa14a4a99765d91ee67f3675fdf4d7",
        "dialogues_012.json": "483b09fc9ad3d5b7285d2e1bc44057f1286ea3e73d7ff191fcec5e1acb364412",
        "dialogues_013.json": "c6592a97753a8d3be8bae0099b3877e21f293a12d8daf9bcdcbec7289d5f1be3",
        "dialogues_014.json": "5cd6cc68c676a2546a3312eda0f29be170ab5f0d6c602c9548ffa2c095037c7b",
        "dialogues_015.json": "b698e8db9b0898186453ec9fcec5f80ab043cfe301447d28dc577e99bd3acfd3",
        "dialogues_016.json": "5a7d85a3058f38bf40290782721865c3d816f43841e0cd302b21167eefecf449",
        "dialogues_017.json": "0eb666f375ba2cc6362c88c02cfd255b702a2b8216e30fce200f630bcca99fa0",
        "dialogues_018.json": "ceadf059b7c4ec5e31b7b53ee696198c7a5baa2ff03544b81b4adbe9cb7eca05",
        "dialogues_019.json": "96adb06dd0605bb3536bc5e795d045d745a035e9d1c2ed05f7e89937fe883fb9",
        "dialogues_020.json": "b2a3cd6d8e677c6a9d342f5703a947525b17b906348cd944a4da1c449ff4f3a4",
        "dialogues_021.json": "f13f15b1b62f62d4ae6b71db4f37a1843861d8c1c8907fd0fde19451c08576e9",
        "dialogues_022.json": "01a403f462a62b324f94de598c279b5adbaee55ac10c7aed72d798aa5924c510",
        "dialogues_023.json": "73bf6f4be084de8fafa347257f39cf7c312bc488178dd2ce667f6e5f8baddb82",
        "dialogues_024.json": "fc951b44990efac041bbbd993172b954d3d55af8230a00ce78ba8bbd50daf82a",
        "dialogues_025.json": "8305b0d85317d77c5b6ebf128ba4d5e2410e248071a49eb2e05b1ee347c1833d",
        "dialogues_026.json": "2b2e2c497c870d39c575892c7aae38b08cd4e39bd3a795be1e8550330e747800",
        "dialogues_027.json": "63b5dd62e100afa001b596cda967f5bc86f93dc1072bd00bdc57a198ff691268",
        "dialogues_028.json": "225af9eebcb34f90ab1c9634c5771c9e6179019fdb903884ff70a5833b77620c",
        "dialogues_029.json": "87b61fd3495d851df7fa66ce43084431a7cd19154c1de32c0d6949bf6c74bae9",
        "dialogues_030.json": "82b282eb98a4a26832b5e87d85fdfa8e19b1073a5a903123f7a28d056c4ec2b7",
        "dialogues_031.json": "45e31767734dc89d825b8f84c37fdd258250bb1e0b63d8a8e775c99dde07547e",
        "dialogues_032.json": "70a0916baba1e2fbeaef8bc8c2086cd3f31555a8eaec6d0eed80e483ed2b9a59",
        "dialogues_033.json": "74c23ae93203ed5672015ce13d01c01d80d4f3a3ccd64c8f62f52e0b7c411871",
        "dialogues_034.json": "782a499577aba5dc0f11edb6ed803cb8023bd4828a914cb4ff712966604e36cb",
        "dialogues_035.json": "d6cf92ad829d275f15a62409ab8d24187a5e120b09d8f545d16d898ed4a36fd7",
        "dialogues_036.json": "34223f6b06febfc5b86b0b20324e98b42e9ab4ca7e9c9797c6ba4e49e86e5cce",
        "dialogues_038.json": "936ee784006908d323d558b84e1646dd932a3b4978bc03deafa1da6e2776e6f0",
        "dialogues_039.json": "155da94cb95bdbc95e52062459e46b98cce4c8e049b956c5f285ce7a821a08c3",
        "dialogues_040.json": "c807c28a3d1dbbe8ecaddd96ed97ac7b67918b12181e07eb89fb046ef6084891",
        "dialogues_041.json": "d24455e00ea88b20a94cfd54581b30b224c207b20a197484ef9b27022af47f05",
        "dialogues_042.json": "51d94d5d602cbf51c819c8f79a25f45174ebc3191c8ea3b2278d5b6c96742d51",
        "dialogues_043.json": "98c9cc7865bc70e67123cc4e64daad8843d5750552bae2559d7bb95aae782c0a",
    },
)

RESTAURANTS_8K = _pinned(
    "PolyAI-LDN/task-specific-datasets",
    "57ec275d8078af65b7731c2a98be812d844a6d6b/span_extraction/restaurant8k",
    {
        "test.json": "31dbbb2fa36319f9f1f2c3ed441619ebf6e081f82aefd484b98caf86cd826ab0",
        "train_0.json": "90cb03e1cdd3ee141829605955a54d946308e1558250ca1e7413f260443bc6a4",
        "train_1.json": "c803c1e0116af892ae52cbe9b65e39f679eec462543873f1f810efe8e7e34fa2",
        "train_2.json": "f83a3f5f6bc50b34a17190e47d9ade8ee1ec5514b3aae13360a09c858a7c2258",
        "train_3.json": "9eb9d0cfd4de0a73c702cb1f199bcac121966d19bdad31ed0d5aaae13fdd6fe3",
        "train_4.json": "1959426e8f9208b8f182c7700903f5539f4c61e01efb5e945e5567fee6367c00",
        "train_5.json": "fe61ffbe16783a2e8452fce408c48e4e9dde58040345d47e231e49ca76664224",
        "train_6.json": "fbf52db69d756d6b249f00ff3a333447f6dda84c9d52f503b4700172130fc567",
        "train_7.json": "575f4a992a9c774c103566aabb32855b148a633fdabb8985db7a09b9de9fb820",
        "train_8.json": "46b18c7a12e30fce22b92e1a48b10a043e7f3f571484b18997f5a3faf4dc321e",
    },
)

SIM_M = _pinned(
    "google-research-datasets/simulated-dialogue",
    "9c5752ffa60d00c58efe52ce2ec6a29f2c2bb47b/sim-M",
    {
        "dev.json": "5afd669f6049c658f5abcc2e1c192d54565dfb2f639a16196e0176e0af28b2c8",
        "test.json": "ec663a1f94b005d4f0a83fd7b83b242785b976bf9613a3eea2b6e10ac1a6b894",
        "train.json": "241086da5a732de470a7b7f899cd27a84648fd31d9d33159ef00ef3c3c831ea9",
    },
)

QUESTIONS = _pinned(
    "jianguoz/Few-Shot-Intent-Detection",
    "fa9553312b1dba54b1be0aae2d30b13171f898e5/Datasets",
    {
        "CLINC150/train/seq.in": "637f470c113c1260399ae220937798b56039ec7193c695ef1599fc351493dc9c",
        "CLINC150/train/label": "6a6dce260a6d1e9fe9381da99c832698478777acf8e3b76175957d2cbbcb30dd",
        "CLINC150/train_10/seq.in": "f03385d063e5139723aeb94cc1014409d87aecd19bab46a301d025c2e012fa9d",
        "CLINC150/train_10/label": "5e35540a477d0d255dbc7a99b352ca276fb6cc2e52b21b3f5c26f9cec8d0d647",
        "CLINC150/train_5/seq.in": "6b65a2e54d66c502c366abe03dec1f5b1987336f956b328fecdefcbe0edae3f9",
        "CLINC150/train_5/label": "a954c2aeb575ad5d6f6b1efe07155b26d97c15799c5cc991c83087825ca09967",
        "CLINC150/valid/seq.in": "9ee7c2988de8d3415bfd272f3c0857c615162b5e2f8cdee0c13127003418d47c",
        "CLINC150/valid/label": "9fe73d0ea52a8697da08e8f6a62cecfd54ede4e1114f591d3f66e9518fcb7ccd",
        "CLINC150/test/seq.in": "aa1ce72b5dd7e3ac7b60d35dc0e59ce481f80c1714733ba4d792c54d0b2d88d1",
        "CLINC150/test/label": "23305bdd8312f289c70290db66ae8c51d19b6b8d2cc4130a744c4cc97cda06a6",
        "CLINC150/oos/valid/seq.in": "f3d468df94d9ed1a21286b592d3feb8471138669e57c7446b1d1919c8debed63",
        "CLINC150/oos/valid/label": "377ec74f6b623a50d1a345d9e60c3a3537ccb3d6328f18501b1701cf38c73cab",
        "CLINC150/oos/test/seq.in": "5602a8ce5239fe5f44d121f3b56c7bd42345ca60fa52c1f696b98ced108fc0d2",
        "CLINC150/oos/test/label": "76511ff731744ba700867c09ce1d07661ee5266c6ea269b2209f4310555d68b1",
        "BANKING77/train/seq.in": "89a1efb29a2a306e9bb7bcfd0d1ce6b52fa68cb8fdd3ba55cf47d9313f234bda",
        "BANKING77/train/label": "24a57f715e0e895a5d31aee19975a999ad767b8a0006123df7d36e48c9620fec",
        "BANKING77/train_10/seq.in": "3b9f7eebee78ed65ccb37fbc94f1be381f59860c83a2f855c59836d2fdcc73b4",
        "BANKING77/train_10/label": "bbd4fc38a7bf95940f3d010453a7d3ed22641b0c211d76752f84c92421885b01",
        "BANKING77/train_5/seq.in": "09125b6aeb6852b07cf707c690fe23273217243ae259f49e26b0dc3f2f6d502b",
        "BANKING77/train_5/label": "e6be8a04aba7c583474bb20595e36e3fd68845121dac2840e320e6398e2de3d2",
        "BANKING77/valid/seq.in": "ab2f65c221ee3cb55fd6e49473e443cef7f1305b8076fe2f2e00ad73c4b661c4",
        "BANKING77/valid/label": "4ae5df44bcf58ba16b6069fb0e60cfc84c908a8c2f4b7613e07169f4d8986893",
        "BANKING77/test/seq.in": "0fee79ac6587b8842e7c6a2aeef90f336e91a1b4556524b6a43e4fcfdd9d49d4",
        "BANKING77/test/label": "70ae5f494bf8ad54d9315333bf8bc69ebb52fd8604bb7a3c0cbd0487d8695c18",
    },
)

# The complete dialogs of three tasks, which the repository has among all others in one folder.
_STAR = "https://raw.githubusercontent.com/RasaHQ/STAR/3058975092cdd09798e4a3a9e4ae135755824545"
STAR = [
    Pinned(f"{_STAR}/dialogues/{PurePosixPath(name).name}", name, sha256)
    for sha256, name in map(
        str.split, (files(__package__) / "star.sha256").read_text().splitlines()
    )
]
