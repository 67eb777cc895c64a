"""Each dataset with the names and the traps of its download, around tiny random pictures."""

import zlib

from tests.tiny import write_folders, write_pairs, write_photo

AGE_GROUPS = ["0-2", "3-6", "7-9", "10-14", "15-19", "20-29", "30-39", "40-49", "50-69", "70-120"]
CAMERAS = ["110", "140", "051", "050", "041", "190", "200", "240", "081"]
ATTRIBUTES = ["5_o_Clock_Shadow", "Black_Hair", "Blond_Hair", "Brown_Hair", "Male", "Young"]


def photo(root, name, size=(20, 20)):
    return write_photo(root / name, zlib.crc32(name.encode()), size)


def ffhq_aging(root, count=150):
    """The last row's picture was never downloaded."""
    rows = ["image_number,age_group,age_group_confidence,gender,glasses"]
    for number in range(0, 100 * count + 1, 100):
        rows.append(f"{number},{AGE_GROUPS[number // 100 % 10]},1,male,None")
        if number < 100 * count:
            photo(root, f"ffhq_aging256x256/{number // 1000:02d}000/{number:05d}.png")
    photo(root, "ffhq_aging256x256/00000/parsings/00100.png")
    (root / "ffhq_aging_labels.csv").write_text("\n".join(rows))
    return root


def multi_pie(root, cameras=CAMERAS):
    for person in (f"{n:03d}" for n in range(1, 31)):
        for camera in cameras:
            folder = f"data/session01/multiview/{person}/01/{camera[:2]}_{camera[2]}"
            photo(root, f"{folder}/{person}_01_01_{camera}_07.png")
    photo(root, "data/session01/highres/001_01_01.jpg")
    return root


def celeba_rows(count=120):
    """Hair goes black, blond, brown, none; the last is both black and brown."""
    for n in range(1, count + 1):
        hair = [n % 4 == 1 or n == count, n % 4 == 2, n % 4 == 3 or n == count]
        values = (1 if value else -1 for value in (False, *hair, n % 2, n % 3))
        yield f"{n:06d}.jpg", list(values)


def celeba(root, kind="published"):
    folder = "img_align_celeba" + "/img_align_celeba" * kind.startswith("kaggle")
    for name, _ in celeba_rows():
        photo(root, f"{folder}/{name}", (18, 22))
    if kind.startswith("kaggle"):
        rows = [",".join(map(str, [name, *values])) for name, values in celeba_rows()]
        header = ",".join(["image_id" * (kind == "kaggle"), *ATTRIBUTES])
        (root / "list_attr_celeba.csv").write_text("\n".join([header, *rows]))
        return root
    rows = [name + "".join(f"{v:3d}" for v in values) for name, values in celeba_rows()]
    lines = ["202599"] * (kind == "published") + [" ".join(ATTRIBUTES) + " ", *rows]
    (root / "list_attr_celeba.txt").write_text("\r\n".join(lines) + "\r\n")
    return root


def facescrub(root):
    for who in ("actors/faces/Aaron_Roe", "actors/faces/Ben_Wright", "actresses/faces/Zoë_Doe"):
        name = who.split("/")[-1]
        for n in range(30):
            photo(root, f"{who}/{name}_{n}_{n + 7}.jpeg")
        photo(root, f"{who.replace('faces', 'images')}/{name}_0.jpeg")
    (root / "actors/faces/Aaron_Roe/Aaron_Roe_99_1.jpeg").write_text("<html>Not found</html>")
    return root


def seasons(root):
    for number, season in enumerate(["spring", "summer", "autumn", "winter"]):
        for n in range(20):
            photo(root, f"train0{number}_{season}/{n}.jpg")
        for n in range(4):
            photo(root, f"test{number}/{n}.jpg")
    return root


def fgnet(root):
    for person in range(1, 31):
        for age in ("02", "07a", "07b", "16", "25", "45"):
            photo(root, f"images/{person:03d}A{age}.JPG")
    return root


def utkface(root):
    for n in range(150):
        photo(root, f"{(3, 10, 17, 30, 50, 80)[n % 6]}_1_0_20170109142408{n:03d}.jpg.chip.jpg")
    return root


def pointing04(root):
    for person in (f"{n:02d}" for n in range(1, 16)):
        for number, pan in enumerate([-90, -60, -30, 0, 30, 60, 90]):
            path = photo(root, f"Person{person}/person{person}1{number:02d}+0{pan:+d}.jpg")
            path.with_suffix(".txt").write_text("Face\r\n10\r\n10\r\n16\r\n16\r\n")
    return root


def table(root):
    rows = [f"{photo(root, f'pictures/é {n}.jpg').name};{n % 3},5" for n in range(90)]
    (root / "labels.csv").write_text("\n".join(["File;Age", *rows]))
    return root / "labels.csv"


def afhq(root):
    return write_folders(root, [f"{s}/{d}" for s in ("train", "val") for d in ("cat", "dog")], 30)


BY_LAYOUT = {
    "ffhq-aging": ffhq_aging,
    "multi-pie": multi_pie,
    "fgnet": fgnet,
    "utkface": utkface,
    "pointing04": pointing04,
    "table": table,
    "celeba": celeba,
    "facescrub": facescrub,
    "seasons": seasons,
    "pairs": write_pairs,
    "folders": afhq,
}
